"""Following a run's recordings to another folder or bucket, so that nothing is done again."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from jobs.labelling.preparing import Setup
from jobs.runner.console import say
from mmsi import storage
from mmsi.labelling.recordings import MediaInfo, sampled_digest
from mmsi.run import inputs
from mmsi.run.journal import Log

_AT_ONCE = 32


def followed(setup: Setup, log: Log[MediaInfo], known: dict[str, MediaInfo], folder_before: str) -> Setup:
    """The setup with the version that the run knows each copy by. A copy has a new time, and often a new ETag."""
    folder, videos = storage.redact(setup.listing.folder), setup.listing.videos

    def moved(info: MediaInfo, version: str | None) -> MediaInfo:
        video = videos[info.name]
        first = info.first_location or folder_before + storage.redact(video).removeprefix(folder)
        is_copy = version in (info.version, info.copy_version) or _is_copy(info, video, version)
        return replace(info, first_location=first, copy_version=version if is_copy else None)

    if folder != folder_before and (names := [name for name in known if name in videos]):
        say(f"Note: the recordings have moved from {folder_before}. Those that are unchanged keep their results.")
        versions = [version for _, version in inputs.versions(videos[name] for name in names)]
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            for info in pool.map(moved, [known[name] for name in names], versions):
                known[info.name] = info
                log.add(info)
        log.flush()  # Before the record names the new folder.
    copies = {
        name: known[name].version
        for name, version in setup.versions.items()
        if version and name in known and known[name].copy_version == version
    }
    return replace(setup, versions={**setup.versions, **copies})


def _is_copy(info: MediaInfo, video: str, version: str | None) -> bool:
    """The first release kept no digest, so there the size must do."""
    if not (version and info.version) or version.partition(":")[0] != info.version.partition(":")[0]:
        return False
    return info.digest is None or info.digest == sampled_digest(video)
