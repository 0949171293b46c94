import json
from pathlib import Path

import pytest

from tests.support.product import hour, trigger
from windows.definitions.limits import DEFAULT_LIMITS
from windows.definitions.project import read_project

START = "@trigger().outputs.windowStartTime"


def resource(name="Load", **fields):
    kind = "Microsoft.DataFactory/factories/triggers"
    arm = {"name": f"[concat(parameters('factory'), '/{name}')]", "type": kind, "dependsOn": ["[resourceId('x')]"]}
    return trigger(name, **fields) | arm


def template(*resources, variables=None, **parameters):
    declared = {name: each if isinstance(each, dict) else {"defaultValue": each} for name, each in parameters.items()}
    return {
        "contentVersion": "1.0.0.0",
        "parameters": {"factory": {"type": "string"}} | declared,
        "variables": variables or {},
        "resources": list(resources),
    }


def values(**given):
    return {"parameters": {name: {"value": value} for name, value in given.items()}}


def deployment(**properties):
    return {"type": "Microsoft.Resources/deployments", "properties": properties}


def given(project):
    assert project.findings.errors == []
    return project.triggers["load"].definition.properties.pipeline.parameters


def test_a_template_is_resolved_before_its_trigger_is_read(read):
    parameters = {"from": "[parameters('From')]", "table": "[[dbo].[t]", "day": "[variables('all').day]"}
    variables = {"all": {"day": f"[dateTimeAdd('{hour(0)}', 'P1D')]", "unused": "[resourceGroup().location]"}}
    project = read(template(resource(parameters=parameters), variables=variables, **{"from": START}))
    assert given(project) == {"from": START, "table": "[dbo].[t]", "day": hour(24)}
    assert set(project.triggers["load"].definition.to_json()) == {"name", "properties"}


def test_children_copies_conditions_and_comments_are_followed(read):
    copied = resource() | {"type": "triggers", "name": "[format('{0}/T{1}', reference('x').name, copyIndex(1))]"}
    copied |= {"copy": {"count": 3}, "condition": "[not(equals(copyIndex(), 1))]"}
    text = json.dumps(template({"type": "Microsoft.Synapse/workspaces", "id": "http://x", "resources": [copied]}))
    project = read(f"// ours\n{text} /* end */")
    assert list(project.triggers) == ["t1", "t3"]
    assert project.notices == ["Skipped trigger T2 in 0.json: its condition is false."]


@pytest.mark.parametrize(
    ("name", "beside"),
    [("ARMTemplateForFactory", "ARMTemplateParametersForFactory"), ("a", "a.parameters"), ("template", "parameters")],
)
def test_the_parameters_file_beside_a_template_is_used_unless_another_is_named(read, name, beside):
    written = template(resource(parameters={"p": "[parameters('p')]"}), p="default")
    files = {f"{name}.json": written, f"{beside}.json": values(P="beside"), "prod.json": values(p="named", typo=1)}
    assert given(read(files=files)) == {"p": "beside"}
    named = read_project([Path()], DEFAULT_LIMITS, Path("prod.json"))
    assert (given(named), [warning.location.field for warning in named.findings.warnings]) == ({"p": "named"}, ["typo"])


def test_nested_and_linked_templates_get_their_values_from_the_outer_one(read):
    inner = template(resource(parameters={"p": "[parameters('p')]"}), p="default")
    passed = values(p="[parameters('outer')]")
    nested = deployment(template=inner, expressionEvaluationOptions={"scope": "inner"}, **passed)
    assert given(read(files={"main.json": template(nested, outer="nested")})) == {"p": "nested"}
    link = {"uri": "[concat(parameters('factory'), '/part.json', parameters('factory'))]"}
    master = template(deployment(templateLink=link, **passed), outer="linked")
    project = read(files={"main.json": master, "part.json": inner})
    assert (given(project), project.findings.warnings) == ({"p": "linked"}, [])


def test_a_link_that_leads_nowhere_or_back_is_reported(read):
    linking = template(deployment(templateLink={"relativePath": "part.json"}), resource())
    assert "linked template is not read" in str(read(linking).findings.warnings[0])
    assert "levels" in str(read(files={"part.json": linking}).findings.errors[0])


def test_a_secure_parameter_stays_secure_and_out_of_messages(read):
    key, variables = {"type": "secureString", "defaultValue": "hunter2"}, {"v": "[concat('k=', parameters('key'))]"}
    parameters = {"a": "[variables('v')]", "b": {"type": "SecureString", "value": "[parameters('key')]"}}
    assert given(read(template(resource(parameters=parameters), variables=variables, key=key))) == {
        "a": {"type": "SecureString", "value": "k=hunter2"},
        "b": {"type": "SecureString", "value": "hunter2"},
    }
    misused = resource(startTime="[parameters('key')]", interval="[int(variables('v'))]")
    errors = read(template(misused, variables=variables, key=key)).findings.errors
    assert (len(errors), "hunter2" in str(errors)) == (2, False)


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("[parameters('factory')]", '"factory" has no value'),
        ("[parameters('factroy')]", 'Did you mean "factory"?'),
        ("[uniqueString('a')]", '"uniqueString" is not known'),
        ("[variables('loop')]", "defined by itself"),
        ("[variables('v0')]", "over 100,000 bytes"),
    ],
)
def test_what_cannot_be_resolved_is_named_at_its_place(read, written, words):
    doubling = {f"v{n}": f"[concat(variables('v{n + 1}'), variables('v{n + 1}'))]" for n in range(30)} | {"v30": "x"}
    variables = {"loop": "[variables('loop')]"} | doubling
    (error,) = read(template(resource(endTime=written), variables=variables)).findings.errors
    assert (error.location.field, words in error.message) == ("resources[0].properties.typeProperties.endTime", True)


def test_its_own_file_wins_and_then_the_last_export(read):
    exports = {"a/z.json": template(resource(maxConcurrency=7)), "b.json": [trigger("Load", maxConcurrency=8)]}
    assert read(files=exports).triggers["load"].location.file == "b.json"
    project = read(trigger("Load", maxConcurrency=8))
    (warning,) = project.findings.warnings
    assert (project.triggers["load"].location.file, warning.location.file) == ("0.json", "a/z.json")
    assert "differs in maxConcurrency" in warning.message


@pytest.mark.parametrize(
    ("name", "text", "blocks"),
    [
        ("package.json", '{"name": "x" "y"}', False),
        ("dataset/Csv.json", '{"name": "Csv", "properties": {,}}', False),
        ("Copy.json", '{"name": "Copy", "properties": {"activities": [,]}}', False),
        ("dataset/Misfiled.json", '{"type": "TumblingWindowTrigger",}', True),
        ("Cut.json", '{"name": "Cut", "properties": {', True),
        ("trigger/Empty.json", "", True),
    ],
)
def test_broken_json_blocks_a_project_only_if_it_might_be_a_trigger(read, name, text, blocks):
    findings = read(trigger("Load"), files={name: text}).findings
    assert (len(findings.errors), len(findings.warnings)) == (blocks, not blocks)


def test_a_trigger_in_an_unknown_wrapper_is_not_dropped_in_silence(read):
    project = read(trigger("Load"), {"mine": [trigger("Other")]})
    (warning,), (skipped,) = project.findings.warnings, project.skipped
    assert (warning.location.file, skipped.name) == ("1.json", "Other")


def test_loops_within_loops_are_refused_whole(read):
    looped = resource() | {"copy": {"count": 800}}
    project = read(template(deployment(template={"resources": [looped]}) | {"copy": {"count": 800}}))
    assert (project.triggers, len(project.findings.errors)) == ({}, 1)


def test_copy_index_counts_the_loop_that_it_names(read):
    inner = resource() | {"name": "[format('f/T{0}{1}{2}', copyIndex('Outer', 1), copyIndex('inner'), copyIndex())]"}
    nested = deployment(template={"resources": [inner | {"copy": {"name": "inner", "count": 2}}]})
    project = read(template(nested | {"copy": {"name": "outer", "count": 2}}))
    assert list(project.triggers) == ["t100", "t111", "t200", "t211"]


def test_a_copy_inside_properties_or_variables_makes_a_list(read):
    variables = {"copy": [{"name": "tables", "count": 2, "input": "[concat('t', copyIndex('tables', 1))]"}]}
    files = {"name": "files", "count": 2, "input": "[concat(variables('tables')[copyIndex('files')], '.csv')]"}
    project = read(template(resource(parameters={"copy": [files], "plain": {"copy": [1]}}), variables=variables))
    assert given(project) == {"files": ["t1.csv", "t2.csv"], "plain": {"copy": [1]}}


def test_a_secure_value_in_a_list_is_compared_and_joined_as_itself(read):
    key, variables = {"type": "secureString", "defaultValue": "hunter2"}, {"parts": ["k", "[parameters('key')]"]}
    parameters = {"a": "[join(variables('parts'), '=')]", "b": "[string(contains(variables('parts'), 'hunter2'))]"}
    assert given(read(template(resource(parameters=parameters), variables=variables, key=key))) == {
        "a": {"type": "SecureString", "value": "k=hunter2"},
        "b": {"type": "SecureString", "value": "True"},
    }


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("[copyIndex('other')]", 'no loop named "other"'),
        ("[variables('index')]", "no resource is being copied here"),
        ("[contains(variables('groups'), 'prod')]", '"resourceGroup" is not known'),
        ("[createObject('a', 1, 'b')]", '"b" has no value'),
        ("[parameters('stage')]", "none of its allowedValues"),
        ("[variables('twice')]", "is given twice"),
    ],
)
def test_a_value_that_arm_would_not_give_is_an_error(read, written, words):
    variables = {"index": "[copyIndex()]", "groups": ["[resourceGroup().name]"], "twice": 1, "Twice": 2}
    stage = {"defaultValue": "prd", "allowedValues": ["dev", "prod"]}
    copied = resource(parameters={"p": written}) | {"copy": {"name": "triggers", "count": 1}}
    (error,) = read(template(copied, variables=variables, stage=stage)).findings.errors
    assert words in error.message


@pytest.mark.parametrize("switch", [{"condition": False}, {"copy": {"count": 0}}])
def test_a_linked_template_that_is_switched_off_is_not_read_by_itself(read, switch):
    master = template(deployment(templateLink={"relativePath": "part.json"}) | switch, resource("Other"))
    project = read(files={"main.json": master, "part.json": template(resource())})
    assert (list(project.triggers), [skipped.name for skipped in project.skipped]) == (["other"], ["Load"])


def test_a_template_may_have_line_breaks_in_strings_beside_comments(read):
    text = json.dumps(template(resource(parameters={"p": "[concat('a', BREAK 'b')]"}))).replace("BREAK", "\r\n\t")
    assert given(read(f'// a "quote\n{text}')) == {"p": "ab"}
    assert "line 4, column 1" in str(read(f"// a\n{text}\n]").findings.errors)


def test_a_slip_in_the_parameters_file_beside_a_template_is_reported(read):
    written = template(resource(parameters={"p": "[parameters('p')]"}), p="default")
    (warning,) = read(files={"a.json": written, "a.parameters.json": values(pp=1)}).findings.warnings
    assert warning.location == ("a.parameters.json", "pp")
    (error,) = read(files={"a.parameters.json": values(p=1, P=2)}).findings.errors
    assert "is given twice" in error.message
    (error,) = read(files={"a.parameters.json": {"parameters": {"p": "bare"}}}).findings.errors
    assert error.location == ("a.parameters.json", "parameters.p")
