"""The systemd unit, with the paths, groups and credentials that a config needs."""

import grp
import pwd
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...store.database import parse_url
from ..config import Config

STATE_FOLDER = Path("/var/lib/woodward")
LOG_GROUPS = "adm", "systemd-journal"
# The sandbox hides these, so what the agent needs from them is mounted back in.
_HIDDEN = Path("/home"), Path("/root"), Path("/run/user"), Path("/tmp"), Path("/var/tmp")


@dataclass(frozen=True)
class Unit:
    """The defaults give packaging/woodward.service."""

    program: Path = Path("/opt/woodward/bin/woodward")
    config: Path = Path("/etc/woodward/config.yaml")
    user: str | None = None
    """None for one that systemd makes up, which can write only to the state folder."""
    groups: Sequence[str] = LOG_GROUPS
    credentials: Sequence[str] = ()
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()

    def text(self) -> str:
        command = f"{_word(self.program)} {{}} -c {_word(self.config).replace('$', '$$')}"
        access = [
            f"User={self.user}" if self.user else "DynamicUser=yes",
            *([f"SupplementaryGroups={' '.join(self.groups)}"] if self.groups else []),
            *(
                f"LoadCredential={name}:{str(self.config.parent / name).replace('%', '%%')}"
                for name in self.credentials
            ),
            *(f"BindReadOnlyPaths=-{_word(path)}" for path in self.readable),
            *(f"BindPaths={_word(path)}" for path in self.writable),
        ]
        return _TEMPLATE.format(
            run=command.replace("{}", "run", 1), check=command.replace("{}", "check", 1), access="\n".join(access)
        )


def unit_for(config: Config, program: Path) -> Unit:
    store = parse_url(config.file.store.get_secret_value(), config.folder)
    written = [Path(store.database)] if store.get_backend_name() == "sqlite" and store.database else []
    written += _paths(config, config.file.notifiers.values())
    writable = sorted({path.parent for path in written if not path.is_relative_to(STATE_FOLDER)})
    read = [_fixed_part(path) for path in _paths(config, [monitor.source for monitor in config.monitors.values()])]
    needed = [config.folder, Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[2], program.parent]
    hidden = {path for path in [*needed, *config.file.plugin_dirs, *read] if any(map(path.is_relative_to, _HIDDEN))}
    text = re.sub(r"(?m)(^|\s)#.*", "", config.path.read_text(errors="replace"))
    return Unit(
        program,
        config.path.absolute(),
        pwd.getpwuid(config.folder.stat().st_uid).pw_name if writable else None,
        sorted({*filter(_is_group, LOG_GROUPS), *(group for path in read for group in _groups_reading(path))}),
        sorted(set(re.findall(r"\$\{credential:([\w.-]+)\}", text))),
        sorted(path for path in hidden - set(writable) if not hidden & set(path.parents)),
        writable,
    )


def _paths(config: Config, plugins: Iterable[dict[str, Any]]) -> list[Path]:
    given = [options.get("path") or [] for options in plugins]
    return [config.folder / path for paths in given for path in (paths if isinstance(paths, list) else [paths])]


def _fixed_part(pattern: Path) -> Path:
    """The folder that a file, or all that a glob matches, is in."""
    return next(path for path in [pattern, *pattern.parents] if not set("*?[") & set(str(path)) and not path.suffix)


def _groups_reading(folder: Path) -> Iterator[str]:
    with suppress(OSError, KeyError):
        for path in [folder, *folder.glob("*log")]:
            stat = path.stat()
            if stat.st_gid and stat.st_mode & 0o044 == 0o040:
                yield grp.getgrgid(stat.st_gid).gr_name


def _is_group(name: str) -> bool:
    return any(group.gr_name == name for group in grp.getgrall())


def _word(path: Path) -> str:
    text = str(path).replace("%", "%%")
    return text if re.fullmatch(r"[\w/.%+@-]+", text) else '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


_TEMPLATE = """\
[Unit]
Description=Woodward monitoring agent
Wants=network-online.target
After=network-online.target postgresql.service
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={run}
# The check makes `systemctl reload` fail aloud on a bad edit; the agent would refuse it anyway.
ExecReload={check}
ExecReload=/bin/kill -HUP $MAINPID
Restart=always
RestartSec=5
WatchdogSec=60
TimeoutStopSec=120
KillMode=mixed
SyslogIdentifier=woodward

{access}
# Secrets: LoadCredential=NAME:/path/to/file here, and ${{credential:NAME}} in the config.
StateDirectory=woodward
StateDirectoryMode=0700
# numba keeps its compiled code here.
CacheDirectory=woodward
CacheDirectoryMode=0700
UMask=0077

# Left out on purpose: MemoryDenyWriteExecute stops numba, and ProcSubset blinds the host source.
CapabilityBoundingSet=
NoNewPrivileges=yes
ProtectSystem=strict
ProtectHome=tmpfs
PrivateTmp=yes
PrivateDevices=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
LockPersonality=yes
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallFilter=~@privileged @resources
SystemCallErrorNumber=EPERM

[Install]
WantedBy=multi-user.target
"""
