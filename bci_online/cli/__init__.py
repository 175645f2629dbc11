"""The command line. Each command imports what it needs, so that ``--help`` is quick."""

import atexit
import gc
import io
import sys
from typing import Any

import click

from bci_online import __version__
from bci_online.atomic import LockedFile
from bci_online.cli import offline, reports, sessions, tools
from bci_online.errors import UserError
from bci_online.runtime.terminal import printable

_NO_LIBLSL = (
    "LSL's library, liblsl, is missing or doesn't load on this computer. Run `conda install -c "
    "conda-forge liblsl` or, on a Mac, `brew install labstreaminglayer/tap/lsl`, or get it from "
    "https://github.com/sccn/liblsl/releases. Then set PYLSL_LIB to the library's path."
)


class _Program(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (UserError, LockedFile) as error:
            message = str(error)
        except BrokenPipeError:
            raise
        except OSError as error:
            message = f"{error}. Check the path, its permissions and the free space."
        except RuntimeError as error:  # which is how pylsl fails to import
            if "liblsl" not in str(error):
                raise
            message = _NO_LIBLSL

        raise click.ClickException(printable(message))


@click.group(cls=_Program, invoke_without_command=True)
@click.version_option(__version__, prog_name="bci-online")
@click.pass_context
def main(context: click.Context) -> None:
    """A real-time motor-imagery brain-computer interface.

    With no command, opens the operator's window. Try `bci-online demo` first.
    """
    atexit.register(gc.freeze)  # collecting the libraries' objects would delay the exit by 0.5 s
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a pipe on Windows is not UTF-8
    if context.invoked_subcommand is None:
        sessions.open_window()


for _module in (sessions, tools, offline, reports):
    for _command in vars(_module).values():
        if isinstance(_command, click.Command):
            main.add_command(_command)
