"""Keeping LSL's traffic on this machine."""

import atexit
import os
import tempfile
import uuid
from pathlib import Path

# liblsl silently goes back to multicast if it can't parse this: no '#', no repeated key.
_CONFIGURATION = """\
[ports]
IPv6 = disable
BasePort = {base_port}
PortRange = 64
AllowRandomPorts = 0
[multicast]
ResolveScope = machine
MachineAddresses = {{}}
ListenAddress = 127.0.0.1
Interfaces = {{127.0.0.1}}
[lab]
KnownPeers = {{127.0.0.1}}
SessionID = bci-online-{session}
[tuning]
MulticastMinRTT = 0.01
MulticastMaxRTT = 0.05
UnicastMinRTT = 0.1
UnicastMaxRTT = 0.5
[log]
level = -3
"""


def confine_to_this_machine(base_port: int = 17600) -> None:
    """Make this process and its children see only each other's streams, over loopback.

    liblsl reads its configuration once, so this must come before any other use of LSL.
    """
    handle, name = tempfile.mkstemp(prefix="bci-online-", suffix=".cfg")
    with os.fdopen(handle, "w", encoding="ascii") as file:
        file.write(_CONFIGURATION.format(base_port=base_port, session=uuid.uuid4().hex))
    atexit.register(Path(name).unlink, missing_ok=True)
    os.environ["LSLAPICFG"] = name
