import pytest

from windows.definitions.findings import InvalidDefinitions
from windows.models import Pipeline, Pool
from windows.operations.apply import apply


@pytest.fixture
def store(world, tmp_path):
    def store(text):
        (tmp_path / "pipelines.toml").write_text(f"[Load]\ncommand = 'true'\n{text}")
        return [str(each) for change in apply([tmp_path], "ada", world.now).changes for each in change.differences]

    return store


def test_placement_is_stored_by_key_though_its_paths_exist_only_on_the_worker(store, tmp_path):
    store("pool = 'ERP'\nqueue = ' OnPrem'\nenv_file = 'erp.env'\nworkdir = '/srv/none'\n[Pools]\nErp = 8")
    stored = Pipeline.objects.values_list("pool", "queue", "env_file", "workdir").get()
    assert stored == ("erp", "onprem", str(tmp_path / "erp.env"), "/srv/none")
    assert Pool.objects.values_list("name", "key", "size").get() == ("Erp", "erp", 8)


def test_a_pool_can_be_resized_and_once_stored_need_not_be_in_the_file(store):
    store("[pools]\nerp = 8")
    assert store("[pools]\nerp = 2") == ["size: 8 -> 2"]
    assert store("pool = 'erp'") == ['pool: "" -> "erp"']
    assert (Pool.objects.get().size, Pipeline.objects.get().queue) == (2, "default")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pool = 'erpp'\n[pools]\nerp = 8", 'Load.pool: there is no pool named "erpp". Did you mean "erp"?'),
        *((f"pool = 'erp'\n[pools]\nerp = {size}", "a whole number from 1") for size in ("0", "1.5", "true", "nan")),
        ("[pools.erp]\nsize = 8", "like erp = 8"),
        ("[[pools]]\nerp = 8", "must be a heading"),
        ("[pools]\nerp = 8\nERP = 2", "already defined"),
        ("queue = 3", "Load.queue: 3 is not text"),
    ],
)
def test_a_mistake_is_one_error_with_its_cure(store, text, message):
    with pytest.raises(InvalidDefinitions) as refused:
        store(text)
    [error] = refused.value.findings.errors
    assert message in str(error)
