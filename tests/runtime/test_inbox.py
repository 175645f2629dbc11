import threading

import numpy as np
import pytest

from bci_online.eeg.inputs import Marker, Samples
from bci_online.runtime.inbox import Inbox


def chunk(n_samples):
    return Samples(np.zeros(n_samples), np.zeros((n_samples, 1)))


@pytest.mark.parametrize("last", [chunk(10), Marker(0.0, "769")])
def test_it_wakes_at_the_wanted_samples_or_any_other_message(last):
    inbox = Inbox()
    (waiter := threading.Thread(target=inbox.wait, args=(60, 30))).start()
    waiter.join(0.1)
    inbox.put(chunk(10))
    inbox.put(chunk(10))
    inbox.put(last)
    waiter.join(30)
    assert not waiter.is_alive()
    assert len(inbox.messages) == 3
    assert inbox.messages[-1][0] is last


def test_it_never_waits_with_a_message_in_it():
    inbox = Inbox()
    inbox.put(chunk(1))
    (waiter := threading.Thread(target=inbox.wait, args=(60, 30), daemon=True)).start()
    waiter.join(30)
    assert not waiter.is_alive()
