"""Names for the process that is working on a row of the ledger, so that another can take over once it is gone."""

import psutil


def this_process() -> str:
    return _name(psutil.Process())


def is_alive(owner: str | None) -> bool:
    try:
        process = psutil.Process(int(owner.partition(":")[0])) if owner else None
        return process is not None and _name(process) == owner and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _name(process: psutil.Process) -> str:
    # An id is used again, but not with the same start. That is counted from the boot, as the clock may be set.
    return f"{process.pid}:{process.create_time() - psutil.boot_time():.1f}"
