"""Tells which compilers `verify` needs for a change, so that CI downloads no other."""

from forksync.clients.consumers.cmake import build_files_of, text_digest
from forksync.clients.programs.sources import ClientSources
from forksync.clients.request import NamedVersion, VerifyRequest
from forksync.clients.settings import load_settings
from forksync.config import Config
from forksync.run.targets import Target


def needed_targets(config: Config, request: VerifyRequest) -> list[Target]:
    settings, now, then = load_settings(config), request.fork, request.earlier
    include_dirs = config.headers.include_dirs or config.headers.roots

    def own(version: NamedVersion) -> ClientSources:
        return ClientSources(version.source, version.headers, include_dirs, settings.fork)

    is_all = then is None or then.headers.digest != now.headers.digest
    is_all = is_all or (then is not None and build_files_of(then.source) != build_files_of(now.source))
    targets = [Target.CUDA] if is_all and (settings.upstream.sources or settings.consumer) else []
    sources = own(now)
    if sources.paths and (is_all or (then and text_digest(own(then).files) != text_digest(sources.files))):
        targets.append(Target.SYCL_INTEL_GPU)
    return targets
