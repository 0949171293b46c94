"""Error messages for Bicep and Terraform files, which are not read."""

from pathlib import Path

_BICEP = (".bicep",)
_TERRAFORM = (".tf", ".tf.json", ".tfvars", ".tfstate")
_CURES = {
    _BICEP: "is Bicep, which is not read. Run `az bicep build --file FILE`, and give the JSON template that it writes.",
    (".bicepparam",): "is Bicep, which is not read. Run `az bicep build-params --file FILE`, and give its JSON.",
    _TERRAFORM: (
        "is Terraform, which is not read. Give the factory's own JSON: "
        "`az datafactory trigger list --factory-name NAME --resource-group GROUP > triggers.json`."
    ),
}

SOURCE_SUFFIXES = (".bicep", ".tf")
TRIGGER_SIGNS = ("'tumblingwindowtrigger'", '"azurerm_data_factory_trigger_tumbling_window"', '"tumblingwindowtrigger"')


def error_message(path: Path) -> str:
    """Blank for a file of any other kind."""
    return next((text for suffixes, text in _CURES.items() if path.name.lower().endswith(suffixes)), "")


def is_compiled(path: Path) -> bool:
    return path.name.lower().endswith(_BICEP) and path.with_suffix(".json").exists()
