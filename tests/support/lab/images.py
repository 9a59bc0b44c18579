"""Container images built from local files, because the lab can reach no registry."""

import asyncio
import hashlib
import io
import json
import platform
import re
import shutil
import sysconfig
import tarfile
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from adapters.toolchain import locate
from tests.support.components import programs
from tests.support.lab.processes import SYSTEM_PATH, run

REPOSITORY = "lab.test"
BUSYBOX_IMAGE = f"{REPOSITORY}/busybox:1"
BUSYBOX = Path("/bin/busybox")

_OCI = "application/vnd.oci.image"


@dataclass(frozen=True)
class Image:
    name: str
    files: dict[str, Path | bytes]
    """By absolute path in the image. All are executable."""
    links: dict[str, str] = field(default_factory=dict)
    command: tuple[str, ...] = ()

    async def write(self, path):
        """Write an archive in the OCI image layout."""
        await asyncio.to_thread(self._write, path)

    def _write(self, path):
        with tarfile.open(path, "w") as archive, tempfile.TemporaryFile(dir=path.parent) as file:
            self._write_layer(file)
            layer = _add_blob(archive, "layer.v1.tar", file)
            config = {
                "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
                "os": "linux",
                "config": {"Env": [f"PATH={SYSTEM_PATH}"], "Cmd": self.command},
                "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
            }
            manifest = {
                "schemaVersion": 2,
                "mediaType": f"{_OCI}.manifest.v1+json",
                "config": _add_blob(archive, "config.v1+json", _json(config)),
                "layers": [layer],
            }
            entry = _add_blob(archive, "manifest.v1+json", _json(manifest))
            entry["annotations"] = {"io.containerd.image.name": self.name}
            _add_file(archive, "index.json", _json({"schemaVersion": 2, "manifests": [entry]}))
            _add_file(archive, "oci-layout", _json({"imageLayoutVersion": "1.0.0"}))

    def _write_layer(self, file):
        with tarfile.open(fileobj=file, mode="w") as layer:
            _add_entry(layer, "tmp", type=tarfile.DIRTYPE, mode=0o1777)
            for name, source in self.files.items():
                with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as data:
                    _add_file(layer, name, data)
            for name, target in self.links.items():
                _add_entry(layer, name, type=tarfile.SYMTYPE, linkname=target)


async def worker_images(version=programs.KUBERNETES_VERSION):
    """An older machine also has the kube-proxy that an upgrade would have it pull."""
    applets = set((await run(BUSYBOX, "--list")).split()) - {"busybox"}
    busybox = {"/bin/busybox": BUSYBOX}
    return [
        Image(BUSYBOX_IMAGE, busybox, {f"/bin/{name}": "busybox" for name in applets}, ("sh",)),
        Image(f"{REPOSITORY}/pause:3.10.1", busybox, command=("busybox", "sleep", "inf")),
        *[await _kube_proxy(each) for each in sorted({version, programs.KUBERNETES_VERSION})],
    ]


async def control_plane_images(version=programs.KUBERNETES_VERSION):
    return [
        await _etcd(),
        await _component(programs.KUBE_APISERVER, version),
        await _component(programs.KUBE_CONTROLLER_MANAGER, version),
        await _component(programs.KUBE_SCHEDULER, version),
    ]


async def shared_libraries(*binaries):
    """What these programs load, the loader included, as `Image.files`."""
    listing = await run("ldd", *binaries, check=False)
    return {path: Path(path) for path in re.findall(r"(/\S+) \(0x", listing)}


async def _component(program, version, prefix="v"):
    binary = await locate(programs.at_version(program, version))
    # ldd calls these programs static, yet the kernel starts them through the loader.
    files = {f"/usr/local/bin/{program.executable}": binary, **await shared_libraries("/bin/true")}
    return Image(f"{REPOSITORY}/{program.executable}:{prefix}{version}", files)


async def _etcd():
    image = await _component(programs.ETCD, programs.ETCD.version, prefix="")
    etcdctl = (await locate(programs.ETCD)).resolve().with_name("etcdctl")
    return Image(image.name, image.files | {"/usr/local/bin/etcdctl": etcdctl})


async def _kube_proxy(version):
    image = await _component(programs.KUBE_PROXY, version)
    iptables = Path(shutil.which("iptables", path=SYSTEM_PATH)).resolve()
    extensions = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "xtables").glob("*.so")
    binaries = [iptables, *extensions]
    return Image(
        image.name,
        image.files | {str(path): path for path in binaries} | await shared_libraries(*binaries),
        {
            f"/usr/sbin/{family}{tool}": str(iptables)
            for family in ("iptables", "ip6tables")
            for tool in ("", "-save", "-restore")
        },
    )


def _json(value):
    return io.BytesIO(json.dumps(value).encode())


def _add_blob(archive, media_type, data):
    data.seek(0)
    digest = hashlib.file_digest(data, "sha256").hexdigest()
    size = _add_file(archive, f"blobs/sha256/{digest}", data)
    return {"mediaType": f"{_OCI}.{media_type}", "digest": f"sha256:{digest}", "size": size}


def _add_file(archive, name, data):
    size = data.seek(0, io.SEEK_END)
    data.seek(0)
    _add_entry(archive, name, data, size=size, mode=0o755)
    return size


def _add_entry(archive, name, data=None, **attributes):
    entry = tarfile.TarInfo(name.lstrip("/"))
    for attribute, value in attributes.items():
        setattr(entry, attribute, value)
    archive.addfile(entry, data)
