"""Makes 2,000 calls of 100 ms each, a hundred at a time. An argument gives another number.

Kill it at any moment and run it again: it goes on from `fan_out.db`. Delete that to start anew.
"""

import asyncio
import sys

from stepfold import Flow, Runtime, step, workflow


@step(tries=3, backoff=2, concurrency=100)
async def count_words(page: int) -> int:
    await asyncio.sleep(0.1)  # where a real step would fetch the page
    return 100 + page % 7


@workflow
async def crawl(flow: Flow, pages: int) -> int:
    counts = await asyncio.gather(*(flow.run(count_words, page) for page in range(pages)))
    return sum(counts)


def main() -> None:
    pages = int(sys.argv[1]) if sys.argv[1:] else 2000
    with Runtime("fan_out.db", [crawl]) as runtime:
        run = runtime.start(crawl, pages, key=f"{pages} pages")
        print(f"{runtime.result(run):,} words on {pages:,} pages")


if __name__ == "__main__":
    main()
