"""A caller at one process hears an agent that another process runs."""

import threading

import psycopg

from support import chain
from support.agents import require_extra
from support.command import wait_until
from support.models import ModelServer, agent, attach, chat_model, pieces
from support.server import Served, webhook
from support.streams import messages_in, streamed

LONG = "🙂'%s?\\" * 1000
LISTENING = """select 1 from pg_stat_activity where datname = current_database()
    and state = 'idle' and query = 'listen "stepfold_notes"'"""


def test_words_reach_a_server_that_runs_no_node_while_the_model_is_writing(cluster):
    require_extra()
    goes_on = threading.Event()
    document = attach(
        chain(agent("Hi"), start=webhook(mode="streaming")), "Agent", model=chat_model()
    )

    def answer(_):
        with psycopg.connect(cluster.db, autocommit=True) as connection:
            wait_until(lambda: connection.execute(LISTENING).fetchall())
        return pieces(LONG, "!", goes_on, " The end.")

    with ModelServer(answer) as model:
        cluster("credentials", "import", cluster.file([model.credential()]))
        cluster("deploy", cluster.file(document))
        cluster.workers(1)
        with Served(cluster, "--no-worker") as server:
            lines = streamed(f"{server.url}/webhook/hook", {"!": goes_on.set})
    assert messages_in(lines) == [f"{LONG}! The end."]
