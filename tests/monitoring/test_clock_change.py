import re
from datetime import UTC, datetime

from tests.monitoring.test_overview import words
from tests.support.world import HOUR

MIDNIGHT = datetime(2026, 11, 1, 4, tzinfo=UTC)  # in New York, where 01:00 comes twice
HOURS = ["00:00 – 01:00 EDT", "01:00 EDT – 01:00 EST", "01:00 – 02:00 EST", "02:00 – 03:00 EST"]


def test_the_hour_that_the_clocks_repeat_is_two_windows_told_apart_and_in_order(client, sign_in, world):
    world.traveller.move_to(MIDNIGHT)
    pk = world.trigger("Load", start_time=MIDNIGHT).pk
    world.tick(4 * HOUR)
    world.run_all()
    sign_in("vic", "viewer")
    client.post("/zone/", {"zone": "America/New_York"})

    assert re.findall(r"Load Nov 1, (.*?) Succeeded", words(client.get("/runs/").text)) == HOURS[::-1]

    figure = client.get(
        "/timeline/figure/", {"from": "2026-11-01T00:00", "to": "2026-11-01T03:00", "width": 500}
    ).json()
    [boxes] = [trace for trace in figure["data"] if trace["name"] == "succeeded"]
    drawn = sorted(zip(boxes["base"], boxes["x"], boxes["customdata"], strict=True))
    assert [box["window"] for _, _, box in drawn] == [f"{pk}:{index}" for index in range(4)]
    assert len({round(width) for _, width, _ in drawn}) == 1
    for (_, _, box), hour in zip(drawn, HOURS, strict=True):
        assert hour in str(box)
    assert re.search("01:00 EDT.*01:00 EST", str(figure["ticks"]))

    for index, start in ((1, "01:00:00 EDT"), (2, "01:00:00 EST")):
        panel = words(client.get("/panel/", {"window": f"{pk}:{index}"}).text)
        assert HOURS[index] in panel
        assert f"Window start Nov 1, {start}" in panel
