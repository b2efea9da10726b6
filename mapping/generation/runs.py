"""Starting a generation run, in this process or for a server or worker to take up."""

from annotation.background import announce_work
from annotation.errors import Refusal
from annotation.studies import changing, log_event
from mapping.client.requests import Address
from mapping.endpoints import list_endpoints
from mapping.generation.generators import freeze_generator
from mapping.generation.task import MOCK, GenerationTask
from mapping.models import GenerationRun, Generator
from mapping.runs.budget import RunOptions
from mapping.runs.loop import execute_queued, select_queued


def list_pending() -> list[int]:
    return list(select_queued(GenerationRun).values_list("id", flat=True))


def carry_out(run_id: int) -> None:
    execute_queued(GenerationRun, run_id, GenerationTask)


def start_generation(draft: Generator, options: RunOptions, split: str, *, in_server: bool) -> GenerationRun:
    """Records a run for the loop to carry out."""
    variable = options.key_variable
    if in_server and not draft.is_mock:
        variable = _find_variable(draft.address, variable)
    with changing(draft.study):
        generator = freeze_generator(draft)
        log_event(generator.study, None, "started generating", f"{generator.title} at {generator.address.host or MOCK}")
        if in_server:
            announce_work()
        return generator.runs.create(
            split=split,
            key_variable=variable,
            concurrency=options.concurrency,
            timeout=options.timeout,
            in_server=in_server,
        )


def _find_variable(address: Address, named: str) -> str:
    """A server sends its keys only where its operator has said."""
    variables = {e.key_variable for e in list_endpoints() if e.url == address.url and named in ("", e.key_variable)}
    if not variables:
        raise Refusal(
            f"A server calls only its operator's endpoints, and none has this address at {address.host}"
            f"{' and that key variable' if named else ''}. Add it with `adjudica endpoint add`, "
            "or leave out --background."
        )
    if len(variables) > 1 and "" not in variables:
        raise Refusal(f"Several endpoints have this address at {address.host}. Choose one's key with --api-key-env.")
    return min(variables)
