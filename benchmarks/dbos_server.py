"""`webhook` and `chain` as DBOS workflows of 1 and 20 steps, with its defaults.

It takes a port, and the URL of a database if that is not to be SQLite.
"""

import sys

from aiohttp import web
from dbos import DBOS

STEPS = {"webhook": 1, "chain": 20}


@DBOS.step()
async def copy(item: dict[str, int]) -> dict[str, int]:
    return {"n": item["n"]}


@DBOS.workflow()
async def steps(item: dict[str, int], count: int) -> dict[str, int]:
    for _ in range(count):
        item = await copy(item)
    return item


async def answer(request: web.Request) -> web.Response:
    return web.json_response(await steps(await request.json(), STEPS[request.match_info["name"]]))


if __name__ == "__main__":
    database = sys.argv[2] if sys.argv[2:] else "sqlite:///dbos.sqlite"
    DBOS(config={"name": "peer", "system_database_url": database})
    DBOS.launch()
    app = web.Application()
    app.router.add_post("/webhook/{name}", answer)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None)
