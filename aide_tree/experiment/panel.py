"""Setting a run up for `agent.mode=ag_generator`."""

from aide_tree.config import Config
from aide_tree.errors import InputError
from aide_tree.experiment.seeding import Seeds
from aide_tree.interpreter import Machine
from aide_tree.operators.generators import GENERATORS, end_of_config
from aide_tree.tasks import Task

MODE = "ag_generator"


def settle(config: Config, seeds: Seeds) -> None:
    """Refuse what does not fit, and turn off all that would add other nodes or leave a child unscored."""
    agent = config.agent
    if agent.mode != MODE:
        raise InputError(f"agent.mode must be {MODE} or left out, not {agent.mode!r}.")
    if config.kind != "dataset" or config.task.scoring != "referee":
        raise InputError(f"agent.mode={MODE} needs a table in data_dir, scored by the referee.")
    if agent.search.policy:
        raise InputError(f"agent.mode={MODE} makes fixed moves. Leave out agent.search.policy.")
    agent.steps = agent.steps or len(GENERATORS)
    if agent.steps > len(GENERATORS):
        raise InputError(f"With agent.mode={MODE}, agent.steps is 1 to {len(GENERATORS)}, not {agent.steps}.")
    if len(seeds.scripts) > 1:
        raise InputError(f"agent.mode={MODE} needs one script as its seed, and that hash is an ensemble's.")
    for script in seeds.scripts.values():
        end_of_config(next(iter(script.files.values())))
    agent.portfolio = agent.ensemble = agent.search.prune = agent.search.tune = False
    agent.search.patience = None


def require_autogluon(machine: Machine) -> None:
    version = machine.packages.get("autogluon.tabular")
    if not version or [int(part) for part in version.split(".")[:2]] < [1, 6]:
        raise InputError(
            f"agent.mode={MODE} needs AutoGluon 1.6 or later, and scripts have {version or 'none'}. "
            'Run pip install ".[autogluon]" in the folder of aide-tree.'
        )


def built_in_seed(task: Task) -> Seeds:
    from aide_tree.tasks.dataset.referee import DatasetTask  # Brings in pandas.

    if not isinstance(task, DatasetTask):
        raise InputError(f"With your own task, agent.mode={MODE} needs --seed-from-file.")
    return Seeds({"the built-in AutoGluon script": task.autogluon_seed()})
