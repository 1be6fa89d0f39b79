"""Real servers on loopback, for the triggers that keep a connection open."""

import getpass
import grp
import imaplib
import os
import pwd
import queue
import re
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from email.message import EmailMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from .command import PATIENCE_S, wait_until
from .hosted import free_port, lacking

HOST = "127.0.0.1"
PASSWORD = "hush-hush-4711"


def _program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or lacking(f"this test needs the program {name}")


def _output(name, *words, given=None):
    words = [_program(name), *map(str, words)]
    options = {"capture_output": True, "text": True, "timeout": PATIENCE_S}
    return subprocess.run(words, input=given, check=True, **options).stdout


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def _serving(port, name, *words):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([_program(name), *map(str, words)], **quiet) as server:
        try:
            wait_until(lambda: server.poll() is not None or _accepts(port))
            assert server.poll() is None, f"{name} did not start"
            yield
        finally:
            server.terminate()


def redis_command(port, *words):
    login = ("-a", PASSWORD, "--no-auth-warning")
    return _output("redis-cli", "-h", HOST, "-p", port, *login, *words).strip()


class MariaDb:
    def __init__(self, port):
        self.port = port
        self.credential = {"host": HOST, "port": port, "database": "shop", "user": "root"}

    def query(self, sql):
        """The words of its result."""
        login = ("--no-defaults", "-h", HOST, "-P", self.port)
        return _output("mariadb", *login, "--skip-column-names", "-e", sql).split()


@contextmanager
def mariadb(folder):
    """It has no accounts, so it needs no system tables either."""
    port = free_port()
    places = (f"--datadir={folder}", f"--socket={folder}/socket", f"--user={getpass.getuser()}")
    options = (f"--bind-address={HOST}", f"--port={port}", "--skip-grant-tables")
    with _serving(port, "mariadbd", "--no-defaults", *places, *options):
        yield MariaDb(port)


class Mosquitto:
    def __init__(self, port):
        self.port = port
        self.credential = {"host": HOST, "port": port, "clean": False, "clientId": "stepfold"}

    def publish(self, topic, messages):
        options = ("-h", HOST, "-p", self.port, "-t", topic, "-q", 1, "-l")
        _output("mosquitto_pub", *options, given="".join(f"{each}\n" for each in messages))


@contextmanager
def mosquitto(folder):
    port = free_port()
    (settings := folder / "mosquitto.conf").write_text(
        f"listener {port} {HOST}\nallow_anonymous true\nset_tcp_nodelay true\n"
    )
    with _serving(port, "mosquitto", "-c", settings):
        yield Mosquitto(port)


class Dovecot:
    def __init__(self, port):
        self.port = port
        login = {"user": "ada", "password": PASSWORD}
        self.credential = {"host": HOST, "port": port, "secure": False, **login}

    @contextmanager
    def _inbox(self):
        with imaplib.IMAP4(HOST, self.port, timeout=PATIENCE_S) as client:
            client.login("ada", PASSWORD)
            client.select()
            yield client

    def deliver(self, subject, attachment=None):
        mail = EmailMessage()
        mail["From"], mail["Subject"] = "bob@example.com", subject
        mail.set_content("Hello")
        if attachment:
            mail.add_attachment(attachment, "application", "pdf", filename="bill.pdf")
        with self._inbox() as client:
            client.append("INBOX", None, None, bytes(mail))

    def unread(self):
        with self._inbox() as client:
            return len(client.search(None, "UNSEEN")[1][0].split())


_DOVECOT = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = {host}
ssl = no
disable_plaintext_auth = no
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
mail_location = maildir:{folder}/mail
mail_fsync = never
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}
}}
service anvil {{
  chroot =
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
}}
"""


@contextmanager
def dovecot():
    """It reads no mail as root, and pytest's folders are closed to other users."""
    user = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")
    names = {"user": user.pw_name, "group": grp.getgrgid(user.pw_gid).gr_name}
    port = free_port()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.chown(folder, user.pw_uid, user.pw_gid)
        (settings := Path(folder, "dovecot.conf")).write_text(
            _DOVECOT.format(folder=folder, host=HOST, port=port, password=PASSWORD, **names)
        )
        with _serving(port, "dovecot", "-F", "-c", settings):
            yield Dovecot(port)


class Kafka:
    def __init__(self, address):
        self.address = address
        self.credential = {"brokers": address, "clientId": "stepfold", "ssl": False}

    def produce(self, topic, lines, *options):
        given = "".join(f"{each}\n" for each in lines)
        _output("kcat", "-b", self.address, "-P", "-t", topic, *options, given=given)

    def consume(self, topic, shape):
        """A line for each message so far, in kcat's format."""
        options = ("-C", "-e", "-q", "-t", topic, "-f", f"{shape}\n")
        return _output("kcat", "-b", self.address, *options).splitlines()


@contextmanager
def kafka():
    """The mock cluster inside librdkafka, which lasts as long as the producer that holds it."""
    words = [_program("kcat"), "-b", HOST, "-X", "test.mock.num.brokers=1", "-P", "-t", "unused"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, **pipes) as holder:
        try:
            said = (re.search(rf"{HOST}:\d+", line) for line in holder.stderr)
            yield Kafka(next(filter(None, said))[0])
        finally:
            holder.kill()


class EventStream(ThreadingHTTPServer):
    """Sends what is put in `events` as server-sent events. None ends the reply."""

    def __init__(self, status=200):
        super().__init__((HOST, 0), _Streamer)
        self.url = f"http://{HOST}:{self.server_port}/events"
        self.status = status
        self.events = queue.Queue()
        self.requests = []
        """The headers of each."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for _request in self.requests:
            self.events.put(None)
        self.shutdown()
        self.server_close()


class _Streamer(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.headers)
        self.send_response_only(self.server.status)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        with suppress(ConnectionError):
            while self.server.status == 200 and (event := self.server.events.get()):
                self.wfile.write(f"{event}\n\n".encode())
