import json

from tests.support.product import trigger


def write(product, *triggers):
    (product.folder / "triggers.json").write_text(json.dumps(triggers))
    (product.folder / "pipelines.toml").write_text(
        "".join(f"[{each['name']}]\ncommand = 'true'\n" for each in triggers)
    )


def test_validate_reports_as_json_and_creates_no_home(product):
    write(product, trigger("Load", delay="24:00:00"), trigger("Wide", maxConcurrency=51))
    (product.folder / "Nightly.json").write_text('{"properties": {"type": "ScheduleTrigger"}}')
    report = json.loads(product.run("validate", ".", "--json", code=1).stdout)
    (error,), (warning,) = report["errors"], report["warnings"]
    assert (report["triggers"], error["file"]) == (["Load"], "triggers.json")
    assert error["field"] == "[1].properties.typeProperties.maxConcurrency"
    assert ".NET" in warning["message"]
    reason = "its type is ScheduleTrigger"
    assert report["skipped"] == [{"name": "Nightly", "file": "Nightly.json", "field": "", "reason": reason}]
    product.environment["TWMONITOR_MAX_CONCURRENCY"] = "51"
    assert product.run("validate", ".").stdout == "Valid: 2 triggers and 2 pipelines.\n"
    assert not (product.folder / "home").exists()


def test_apply_prints_what_changed_and_validate_then_knows_what_is_stored(product):
    write(product, trigger("Load"))
    assert product.run("apply", ".").stdout == "Added pipeline Load.\nAdded trigger Load.\n"
    write(product, trigger("Load", maxConcurrency=2))
    assert product.run("apply", ".", "--dry-run").stdout == "Would change trigger Load:\n  maxConcurrency: 50 -> 2\n"
    write(product, trigger("Report", "Load"))
    assert product.run("validate", ".").stderr == ""


def test_a_bad_definition_is_named_in_plain_text(product):
    write(product, trigger("Load", **{"\x1b[2J": 1}))
    result = product.run("apply", ".", code=1)
    assert "triggers.json: [0].properties.typeProperties.\\x1b[2J: is not a known key" in result.stderr
    assert (result.stdout, result.stderr.splitlines()[-1]) == ("", "Error: Found 1 error. Nothing was stored.")


def test_a_start_on_partial_input_stores_nothing_until_it_is_confirmed(product):
    write(product, trigger("Load", windows=3), trigger("Report", ("Load", "-02:00:00"), windows=3))
    refused = product.run("apply", ".", "--start", code=1).stderr
    assert "2 of Report's windows" in refused
    assert "--yes" in refused
    assert "Started Report: 3 windows due" in product.run("apply", ".", "--start", "--yes").stdout
