"""What the participant is asked to do. A new task is one file here, and one line in `TASKS`."""

from bci_online.session.tasks.cues import Cues
from bci_online.session.tasks.self_paced import SelfPaced
from bci_online.session.tasks.targets import Targets
from bci_online.session.tasks.task import Task

TASKS: dict[str, type[Task]] = {"cues": Cues, "targets": Targets, "self-paced": SelfPaced}
