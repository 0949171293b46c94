import re


def offered(client, text):
    return re.findall(r'role="option"[^>]*><span>([^<]*?) ?<', client.get("/jump/", {"q": text}).text)


def test_words_match_in_any_order_and_case_and_the_exact_name_comes_first(operator, world):
    for name in ("A load", "Load sales", "Load"):
        world.trigger(name, start=False)
    assert offered(operator, " LOAD ") == ["Load", "Load sales", "A load"]
    assert offered(operator, "sales lo") == ["Load sales"]


def test_a_run_is_found_by_the_start_of_its_run_id_even_after_a_rerun(operator, blocked_day):
    run_id = str(blocked_day.window("Load", 5).run_id)
    blocked_day.rerun("Load", 5)
    assert f'/windows/5/?panel={blocked_day["Load"].pk}:5"' in operator.get("/jump/", {"q": run_id[:8].upper()}).text
    assert offered(operator, run_id[:7]) == []


def test_only_pages_that_the_user_may_open_are_offered(operator):
    assert offered(operator, "trigger") == ["Trigger runs", "Triggers"]
