"""A run's options and prices: turning tokens into dollars, and holding the run to its budget."""

import json
from dataclasses import dataclass
from typing import Any

from django.db.models import Max

from annotation.errors import Refusal
from annotation.messages import Option
from mapping.client.faults import CONCURRENCY
from mapping.client.replies import Completion
from mapping.client.requests import Body
from mapping.models import Run

# Both err high, and rise to the worst that the run has seen.
TOKENS_A_BYTE = 1 / 3
REPLY_ALLOWANCE = 500
BATCH_RATE = 0.5
_PRICES = Option("--price-in and --price-out", "the input price and the output price")


@dataclass(frozen=True)
class RunOptions:
    """What may differ between two runs of one mapper, as none of it changes a label. Each is a column of `Run`."""

    round_name: str = ""
    key_variable: str = ""
    concurrency: int = 8
    timeout: float = 300
    price_in: float | None = None
    price_out: float | None = None
    budget: float | None = None
    batch: bool = False
    wait: bool = True

    def __post_init__(self) -> None:
        if not (self.wait or self.batch):
            raise Refusal("Only a batch goes on without this process. Add --batch, or leave out --no-wait.")
        if self.concurrency > 1000:
            raise Refusal("At most 1,000 calls can run at once. Lower ", CONCURRENCY, ".")
        if any(
            amount is not None and not 0 <= amount <= 1e9 for amount in (self.price_in, self.price_out, self.budget)
        ):
            raise Refusal("Give prices and budgets in dollars, from 0 to a billion, such as 2.50.")
        if (self.price_in is None) != (self.price_out is None):
            raise Refusal("Give both ", _PRICES, ", or neither.")
        if self.budget is not None and not (self.price_in or self.price_out):
            raise Refusal("A budget needs prices to count with. Give ", _PRICES, ".")


def price_tokens(prices: Run | RunOptions, prompt_tokens: float, completion_tokens: float) -> float:
    return (prompt_tokens * (prices.price_in or 0) + completion_tokens * (prices.price_out or 0)) / 1e6


def format_dollars(amount: float) -> str:
    if 0 < amount < 0.0001:
        return "under $0.0001"
    return f"${amount:.4f}".removesuffix("00") if amount < 1 else f"${amount:,.2f}"


def find_reply_limit(parameters: dict[str, Any]) -> int | None:
    limits = [parameters.get(name) for name in ("max_completion_tokens", "max_tokens")]
    return max((limit for limit in limits if isinstance(limit, int) and 0 < limit < 2**31), default=None)


def measure_body(body: Body) -> int:
    return len(json.dumps(body, ensure_ascii=False).encode())


class Budget:
    """Sets money aside for each call before it is sent, and adds its cost to `run.spent` when it ends."""

    def __init__(self, run: Run, rate: float = 1) -> None:
        self._run, self._rate, self._limit = run, rate, find_reply_limit(run.mapper.parameters)
        self._tokens_a_byte, self._longest_reply = TOKENS_A_BYTE, self._limit or REPLY_ALLOWANCE
        if run.price_in is not None:  # a batch is sent whole, before this run could learn how long replies are
            seen = run.mapper.calls.aggregate(longest=Max("completion_tokens"))["longest"]
            self._longest_reply = max(self._longest_reply, seen or 0)
        self._sizes: dict[int, int] = {}
        self._held_bytes, self._turned_down = 0, False

    def reserve(self, key: int, body: Body) -> bool:
        """Whether the budget covers this call and all those in flight."""
        if self._run.price_in is None:
            return True
        size = measure_body(body)
        if self._run.budget is not None:
            prompts = (size + self._held_bytes) * self._tokens_a_byte
            owed = self._rate * price_tokens(self._run, prompts, (len(self._sizes) + 1) * self._longest_reply)
            self._turned_down = self._run.spent + owed > self._run.budget
        if not self._turned_down:
            self.hold(key, size)
        return not self._turned_down

    def hold(self, key: int, size: int) -> None:
        """Sets money aside whatever the budget, for a call that is already out."""
        self._held_bytes += size - self._sizes.get(key, 0)
        self._sizes[key] = size

    def release(self, key: int) -> int:
        """Frees what was set aside for a call, and gives its size."""
        size = self._sizes.pop(key, 0)
        self._held_bytes -= size
        return size

    def write_off(self, key: int, completion: Completion) -> None:
        """Charges an attempt that leaves no result, and so is in no commit."""
        self.charge(key, completion)
        if completion.billed:
            self._run.count_tokens(completion.prompt_tokens, completion.completion_tokens)
            self.save()

    def save(self) -> None:
        """Also in a frozen study, where what has been paid for can no longer be stored."""
        Run.objects.filter(pk=self._run.pk).update(**{name: getattr(self._run, name) for name in Run.USAGE})

    def charge(self, key: int, completion: Completion) -> None:
        """Tokens that the endpoint does not report are charged as they were set aside. No prompt has 0 tokens."""
        if not (size := self.release(key)) or not completion.billed:
            return
        prompt, reply = completion.prompt_tokens, completion.completion_tokens
        self._tokens_a_byte = max(self._tokens_a_byte, (prompt or 0) / size)
        self._longest_reply = max(self._longest_reply, reply or 0)
        if reply is None or not (prompt or reply):
            reply = self._longest_reply
        self._run.spent += self._rate * price_tokens(self._run, prompt or size * self._tokens_a_byte, reply)

    def check(self) -> None:
        if self._turned_down:
            raise Refusal(
                f"The run stopped at {format_dollars(self._run.spent)}, as another call could pass its budget of "
                f"{format_dollars(self._run.budget or 0)}. Start another run, with a new budget, to label the rest."
            )
