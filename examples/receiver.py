"""Drive a device: python receiver.py 5005, then bci-online run --send udp://127.0.0.1:5005."""

import json
import socket
import sys

listener = socket.socket(type=socket.SOCK_DGRAM)
listener.bind(("127.0.0.1", int(sys.argv[1])))
listener.settimeout(2.5)  # a session that is alive says so every second
print("Listening on port", listener.getsockname()[1], flush=True)
moving = False
while True:
    try:
        message = json.loads(listener.recv(4096))
    except TimeoutError:
        message = {"state": "stopped"}
    if message.get("prediction"):
        moving = True
        print("move", message["prediction"], flush=True)
    elif moving and message.get("state") == "stopped":
        moving = False
        print("halt", flush=True)
