"""Chat messages as turns, however they are spelled. A system message reveals the condition, and is left out."""

from annotation.chat.messages import ASSISTANT, SYSTEM, USER, Said
from annotation.chat.spelled import find_reply, hints_at_system, may_spell, spell_out
from annotation.chat.turns import WITHHELD, Turns, clean_turns, join_turns, make_turns, read_turns

__all__ = [
    "ASSISTANT",
    "SYSTEM",
    "USER",
    "WITHHELD",
    "Said",
    "Turns",
    "clean_turns",
    "find_reply",
    "hints_at_system",
    "join_turns",
    "make_turns",
    "may_spell",
    "read_turns",
    "spell_out",
]
