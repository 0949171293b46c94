from email import message_from_bytes
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Thread

import pytest

from monitoring.alerts import outbox
from monitoring.alerts.destinations import read_destinations
from monitoring.alerts.messages import Message
from monitoring.models import AlertKind
from tests.support.world import HOUR


class Smtp(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        to = []
        for line in self.rfile:
            verb, answer = line[:4].upper(), b"250 ok"
            if verb == b"MAIL":
                to = []
            elif verb == b"RCPT" and (address := line.decode().split("<")[1].split(">")[0]) in self.server.dead:
                answer = b"550 no such user"
            elif verb == b"RCPT":
                to.append(address)
            elif verb == b"DATA":
                self.wfile.write(b"354 go on\r\n")
                subject = message_from_bytes(b"".join(iter(self.rfile.readline, b".\r\n")))["Subject"]
                for address in to:
                    self.server.inboxes.setdefault(address, []).append(subject)
            self.wfile.write(answer + b"\r\n")


@pytest.fixture
def mail():
    with ThreadingTCPServer(("127.0.0.1", 0), Smtp) as server:
        server.dead, server.inboxes = {"gone@example.com"}, {}
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("joint", [",", "&cc=", "&bcc="])
def test_a_dead_recipient_costs_the_others_nothing_and_loses_nothing(world, scheduler, mail, joint):
    port = mail.server_address[1]
    scheduler.use(f"mailto://127.0.0.1:{port}?from=tw@example.com&to=ada@example.com{joint}gone@example.com")
    world.trigger("Load", windows=1)
    world.tick(HOUR)
    world.run_all(failing=[("Load", 0)])
    for _ in range(2):
        scheduler.settle()
    world.waive("Load", 0)
    scheduler.settle()
    story = ["Load failed", "Cleared: Load failed"]
    assert mail.inboxes == {"ada@example.com": story}
    assert {each.destination.split("-")[-1] for each in outbox.undelivered()} == {"gone@example.com"}
    assert outbox.longest_wait(world.now).total_seconds() == 180
    mail.dead.clear()
    scheduler.settle()
    assert mail.inboxes == {"ada@example.com": story, "gone@example.com": story}


def test_each_channel_of_a_chat_is_a_destination_and_a_page_stays_one(any_service):
    chats = read_destinations("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ/#data/#ops")
    for position, each in enumerate(chats, 1):
        each.send(Message(AlertKind.OPENED, "Load failed", [], "http://console/", "1"))
        assert len(any_service.messages) == position
    assert [each["channel"] for each in any_service.messages] == ["#data", "#ops"]
    assert len(read_destinations("opsgenie://key/@ada/@bob")) == 1
