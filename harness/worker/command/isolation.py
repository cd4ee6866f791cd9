"""Have the kernel keep a command's writes from staying.

With overlays, the process gets a root of its own that shows every folder at its real path, and all that
it writes lands in a folder of layers. Where namespaces are forbidden, Landlock denies the writes instead.

Run as a script with a folder, it prints which of the two works here. So it imports nothing of ours.
"""

import contextlib
import ctypes
import os
import re
import shutil
import stat
import struct
import sys
from typing import Any, Callable, Iterable, Iterator, List, Sequence, Tuple

OVERLAYS, LANDLOCK, NOTHING = "overlays", "landlock", "nothing"

_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000
_BIND, _RECURSIVE, _UNBINDABLE, _PRIVATE, _DETACH = 0x1000, 0x4000, 0x20000, 0x40000, 2
_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _NO_NEW_PRIVILEGES = 444, 445, 446, 38
_WRITE_FILE, _MAKE_AND_REMOVE, _REFER, _TRUNCATE = 0x2, 0x1FF0, 0x2000, 0x4000
_OF_THE_KERNEL = ("/proc", "/sys", "/dev")
_LARGEST_COPIED = 1 << 20


def _call(name: str, *arguments: Any) -> int:
    words = [
        os.fsencode(x) if isinstance(x, str) else ctypes.c_long(x) if isinstance(x, int) else x
        for x in arguments
    ]
    result = int(getattr(ctypes.CDLL(None, use_errno=True), name)(*words))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _is_ours(path: str) -> bool:
    about = os.stat(path)
    return (about.st_uid, about.st_gid) == (os.getuid(), os.getgid())


class Overlays:
    def __init__(self, layers: str) -> None:
        """`layers` is a new folder. Each overlay has a numbered one in it."""
        self._layers, self._root = layers, os.path.join(layers, "root")
        self._count, self._is_privileged = 0, True
        self._mounts: List[str] = []

    def enter(self, written: Sequence[str], shared: Sequence[str]) -> None:
        """Call it in the command's own process, before that starts.

        The command must be able to write in `written`. What it writes in `shared` stays.
        """
        here, written = os.getcwd(), [os.path.realpath(path) for path in written if os.path.isdir(path)]
        shared = [os.path.realpath(path) for path in shared if os.path.exists(path)]
        own = {folder for path in written for folder in _starts_of_own_trees(path)}
        self._unshare()
        self._mounts = _mount_points()
        os.makedirs(self._root)
        _call("mount", "tmpfs", self._root, "tmpfs", 0, "mode=755")
        _call("mount", None, self._root, None, _UNBINDABLE, None)  # Or the new root would show itself.
        self._mirror("/")
        own |= {path for path in written if any(is_within(path, x) for x in (*shared, *_OF_THE_KERNEL))}
        for path in sorted({*own, *shared}, key=len):
            if path in shared:
                self._bind(path)
            elif not self._is_privileged or path in written:
                self._mirror(path)
        for path in _sockets():  # A socket cannot be reached through an overlay.
            with contextlib.suppress(OSError):
                self._bind(path)
        _call("mount", "tmpfs", self._root + os.path.realpath(self._layers), "tmpfs", 0, "mode=755")
        os.chdir(self._root)
        _call("pivot_root", ".", ".")
        _call("umount2", ".", _DETACH)
        os.chdir(here)

    def _unshare(self) -> None:
        user, group = os.getuid(), os.getgid()
        try:
            _call("unshare", _NEW_MOUNTS)
        except PermissionError:
            self._is_privileged = False
            _call("unshare", _NEW_USER | _NEW_MOUNTS)
            maps = ("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")
            for name, text in maps:
                with open("/proc/self/" + name, "w") as file:
                    file.write(text)
        _call("mount", None, "/", None, _RECURSIVE | _PRIVATE, None)

    def _mirror(self, path: str) -> None:
        if path in _OF_THE_KERNEL:
            self._bind(path)
            return
        inner = [mount for mount in self._mounts if mount != path and is_within(mount, path)]
        if os.path.isdir(path) and self._overlay(path, self._root + path):
            for mount in (x for x in inner if not any(x != other and is_within(x, other) for other in inner)):
                with contextlib.suppress(OSError):  # It is hidden under another mount, or is not ours to see.
                    self._mirror(mount)
        elif inner:  # Without privileges, a folder with mounts in it cannot get an overlay.
            self._mirror_entries(path)
        else:
            self._bind(path)
            attributes = struct.pack("4Q", _READ_ONLY, 0, 0, 0)
            _call(
                "syscall",
                _MOUNT_SETATTR,
                _AT_FDCWD,
                self._root + path,
                _AT_RECURSIVE,
                attributes,
                len(attributes),
            )

    def _mirror_entries(self, folder: str) -> None:
        """A new folder stands in for it, with a place for each of its entries."""
        upper, _ = self._new_layer(folder)
        _call("mount", upper, self._root + folder, None, _BIND, None)
        for entry in os.scandir(folder):
            with contextlib.suppress(OSError):
                place = os.path.join(upper, entry.name)
                if entry.is_symlink() or (entry.is_file() and entry.stat().st_size < _LARGEST_COPIED):
                    shutil.copy2(entry.path, place, follow_symlinks=False)
                    continue
                if entry.is_dir():
                    os.mkdir(place)
                else:
                    open(place, "w").close()
                    shutil.copystat(entry.path, place)
                self._mirror(entry.path)

    def _new_layer(self, folder: str) -> Tuple[str, str]:
        self._count += 1
        layer = os.path.join(self._layers, str(self._count))
        upper, work = os.path.join(layer, "upper"), os.path.join(layer, "work")
        os.makedirs(upper)
        os.mkdir(work)
        os.chmod(upper, stat.S_IMODE(os.stat(folder).st_mode) | stat.S_IRWXU)
        with open(os.path.join(layer, "lower"), "wb") as file:  # A command might follow a link.
            file.write(os.fsencode(folder))
        return upper, work

    def _overlay(self, folder: str, target: str) -> bool:
        upper, work = self._new_layer(folder)
        paths = (re.sub(r"([\\,:])", r"\\\1", path) for path in (folder, upper, work))
        # With metacopy, the upper folder could have a file without its content.
        options = "lowerdir={},upperdir={},workdir={},volatile,metacopy=off,".format(*paths)
        # The first lets a folder be renamed. It is refused in a user namespace, even to root.
        for attributes in ("redirect_dir=on", "userxattr") if self._is_privileged else ("userxattr",):
            with contextlib.suppress(OSError):
                _call("mount", "overlay", target, "overlay", 0, options + attributes)
                return True
        return False

    def _bind(self, path: str) -> None:
        _call("mount", path, self._root + path, None, _BIND | _RECURSIVE, None)

    def changed(self, folder: str) -> Iterator[Tuple[str, str]]:
        """After the command: each entry that it changed in the folder, with the path of its new state.

        One that it removed is a device there.
        """
        folder = os.path.realpath(folder)
        for layer in (
            os.path.join(self._layers, name) for name in os.listdir(self._layers) if name.isdigit()
        ):
            with open(os.path.join(layer, "lower"), "rb") as file:
                lower, upper = os.fsdecode(file.read()), os.path.join(layer, "upper")
            if is_within(folder, lower) or is_within(lower, folder):
                start = (
                    os.path.join(upper, os.path.relpath(folder, lower)) if is_within(folder, lower) else upper
                )
                for parent, folders, names in os.walk(start):
                    for path in (os.path.join(parent, name) for name in (*folders, *names)):
                        yield os.path.relpath(os.path.join(lower, os.path.relpath(path, upper)), folder), path


def _starts_of_own_trees(path: str) -> Iterator[str]:
    """Without privileges, an overlay can change only what is ours, and lies in folders that are ours too."""
    while path != "/":
        parent = os.path.dirname(path)
        if os.access(path, os.W_OK) and not (_is_ours(path) and _is_ours(parent)):
            yield path
        path = parent


def _mount_points() -> List[str]:
    with open("/proc/self/mountinfo", "rb") as file:
        fields = [line.split()[4] for line in file]
    return sorted(
        {os.fsdecode(re.sub(rb"\\(\d{3})", lambda x: bytes([int(x.group(1), 8)]), path)) for path in fields}
    )


def _sockets() -> Iterable[str]:
    with contextlib.suppress(OSError), open("/proc/net/unix", "rb") as file:
        return {os.path.realpath(os.fsdecode(path)) for path in re.findall(rb"(?m) (/.*)$", file.read())}
    return ()


def deny_writes(allowed: Sequence[str]) -> None:
    """From here on, this process and its children can write only in these folders and files."""
    version = _call("syscall", _CREATE_RULESET, None, 0, 1)
    to_a_file = _WRITE_FILE | (_TRUNCATE if version > 2 else 0)
    to_a_folder = to_a_file | _MAKE_AND_REMOVE | (_REFER if version > 1 else 0)
    rules = _call("syscall", _CREATE_RULESET, struct.pack("Q", to_a_folder), 8, 0)
    for path in filter(os.path.exists, (*allowed, "/dev", "/proc")):
        rule = struct.pack("=Qi", to_a_folder if os.path.isdir(path) else to_a_file, os.open(path, os.O_PATH))
        _call("syscall", _ADD_RULE, rules, 1, rule, 0)
    _call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _call("syscall", _RESTRICT_SELF, rules, 0)


def _works(attempt: Callable[[], None]) -> bool:
    child = os.fork()
    if not child:
        try:
            attempt()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def _best_for(folder: str, layers: str) -> str:
    def with_overlays() -> None:
        overlays, is_ours = Overlays(layers), _is_ours(folder)
        overlays.enter([folder], [layers])
        if os.statvfs(folder).f_flag & os.ST_RDONLY or not (is_ours or os.getuid() == 0):
            raise PermissionError(folder)

    if sys.platform != "linux":
        return NOTHING
    return OVERLAYS if _works(with_overlays) else LANDLOCK if _works(lambda: deny_writes([])) else NOTHING


if __name__ == "__main__":
    print(_best_for(*sys.argv[1:]))
