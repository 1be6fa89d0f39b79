"""Collects a payment, and asks the customer for another card each time that it is declined.

Kill it at any moment and run it again: it goes on from `dunning.db`. Delete that to start anew.
"""

import time
from dataclasses import dataclass
from datetime import timedelta

from stepfold import Flow, Runtime, current_step, step, workflow


@dataclass
class Subscription:
    customer: str
    card: str
    cents: int


@dataclass
class Receipt:
    card: str
    cents: int


class Declined(Exception):
    pass


# These two print where a real step would call a payment provider or a mail service. Give that the
# idempotency key, which is the same for every try of a call, so that it acts only once.


@step(tries=8, backoff=2, never_retry=Declined, timeout=timedelta(seconds=30), concurrency=50)
def charge(subscription: Subscription) -> Receipt:
    print(f"Charging the {subscription.card} card, with key {current_step().idempotency_key}")
    if subscription.card != "valid":
        raise Declined(f"the card is {subscription.card}")
    return Receipt(subscription.card, subscription.cents)


@step(tries=5, backoff=2)
def mail(customer: str, text: str) -> None:
    print(f"Mailing {customer}, with key {current_step().idempotency_key}: {text}")


@workflow
async def dunning(flow: Flow, subscription: Subscription) -> Receipt | None:
    for days in (1, 3, 7, None):
        try:
            return await flow.run(charge, subscription)
        except Declined as why:
            if days is None:
                break
            await flow.run(mail, subscription.customer, f"Please update your card: {why}.")
        card = await flow.wait_for(
            "card", str, timeout=timedelta(days=days), about=subscription.card
        )
        subscription.card = card or subscription.card
    await flow.run(mail, subscription.customer, "Your subscription has ended.")
    return None


def main() -> None:
    with Runtime("dunning.db", [dunning]) as runtime:
        run = runtime.start(dunning, Subscription("ann", "expired", 900), key="ann, January")

        # This plays the customer. In an application, the handler of a web form sends the signal.
        next_card = {"expired": "stolen", "stolen": "valid"}
        while (run := runtime.get(run)).status in ("new", "running", "waiting"):
            for request in run.waiting_for:
                runtime.signal(run, "card", next_card[request.about], request=request.id)
            time.sleep(0.05)

        print(runtime.result(run))


if __name__ == "__main__":
    main()
