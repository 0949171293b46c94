"""The API reads what `az datafactory trigger show` prints, as the command line and the editor do."""

from tests.support.product import trigger
from windows.models import Trigger


def test_the_azure_clis_output_is_validated_and_stored(api):
    document = trigger("Load", interval=3) | {"etag": "0a00", "resourceGroup": "shop"}
    document["properties"] |= document["properties"].pop("typeProperties") | {"dependsOn": None}
    assert api.post("validate", document)["errors"] == []
    api.post("triggers", document, 201)
    assert Trigger.objects.get().interval == 3
