from argparse import ArgumentParser
from collections import defaultdict
from typing import Any

from annotation import command
from annotation.errors import Refusal
from annotation.models import Role, Round, Stratum
from annotation.rounds.design import Draw
from annotation.rounds.progress import describe_coding, list_strata, list_warnings
from annotation.rounds.sampling import RoundOptions, describe_last_draw, draw_round, top_up_round
from annotation.rounds.shares import parse_share
from annotation.studies import find_study
from annotation.text import count_of

_TERMS = ("coders", "rule", "practice", "pass_mark", "tuning", "overlap", "confirm")
_IN_FULL = 12
_LISTED = 60  # strata of pairs, which can number thousands


class Command(command.Command):
    help = "Draw a round: a recorded sample of responses, or of pairs, for people to code."
    example = "adjudica sample triage audit --per-system 100 --mapper gpt --coders 2 --seed 1"

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        add = parser.add_argument
        add("round", metavar="ROUND", help="a name for the round")
        size = parser.add_mutually_exclusive_group(required=True)
        size.add_argument("--all", action="store_true", help="every response")
        size.add_argument("--size", type=command.positive, metavar="N", help="N responses in all")
        size.add_argument(
            "--per-system",
            type=command.positive,
            metavar="N",
            help="N for each system and condition; of pairs, enough that each system is in about N",
        )
        add("--coders", type=command.positive, metavar="K", help="ratings for each response (default 2)")
        add("--overlap", metavar="SHARE", help="one coder each, and --coders on this random share, such as 0.25")
        add(
            "--confirm",
            metavar="SHARE",
            help="one coder each, and --coders where the first differs from --mapper and on this random share",
        )
        add("--mapper", default="", metavar="NAME", help="stratify as correcting this mapper's scores needs")
        add("--seed", type=int, metavar="N", help="default: a random one, which is recorded")
        add("--by", type=command.comma_list, default=[], metavar="ATTRIBUTE,...", help="stratify by these")
        add(
            "--where",
            type=command.attribute_value,
            action="append",
            default=[],
            metavar="ATTRIBUTE=VALUE",
            help="draw only from these",
        )
        add("--failures-of", type=command.comma_list, default=[], metavar="MAPPER,...", help="target their failures")
        add("--disagreement-of", type=command.comma_list, default=[], metavar="A,B", help="target where mappers differ")
        add("--rule", choices=Round.Rule.values, help="how ratings settle (default unanimity)")
        add("--practice", action="store_true", help="for training: drawn from responses that have final labels")
        add("--pass-mark", type=float, metavar="SHARE", help="the share of practice that a coder must get right")
        add("--tuning", action="store_true", help="its labels will be used to improve a mapper")
        add("--top-up", action="store_true", help="draw this many more into an existing round")

    def handle(self, **options: Any) -> None:
        study = find_study(options["study"])
        names = ("size", "per_system", "by", "mapper", "failures_of", "disagreement_of", "seed")
        draw = Draw(where=dict(options["where"]), **{name: options[name] for name in names})
        terms = {name: options[name] for name in _TERMS if options[name] is not None and options[name] is not False}
        if not options["top_up"]:
            terms |= {name: parse_share(terms[name]) for name in ("overlap", "confirm") if name in terms}
            round = draw_round(study, options["round"], draw, RoundOptions(**terms))
        elif terms:
            raise Refusal(f"A top-up keeps the round's terms. Leave out --{next(iter(terms)).replace('_', '-')}.")
        else:
            round = top_up_round(study, options["round"], draw)
        self._report(round, draw)

    def _report(self, round: Round, draw: Draw) -> None:
        strata = [each for each in list_strata(round) if each.draw == len(round.draws)]
        codebook = round.study.codebook
        drawn = count_of(sum(stratum.drawn for stratum in strata), codebook.subject)
        total = f" It now has {round.picks.count():,}." if len(round.draws) > 1 else ""
        self.say(f"Drew {drawn} into the {round.purpose} round {round.name}, for {describe_coding(round)}.{total}")
        if spread := describe_last_draw(round):
            self.say(spread)
        self.say(f"Seed: {round.draws[-1]['seed']}")
        self._list(strata, on_pairs=codebook.on_pairs)
        if (
            draw.per_system
            and not codebook.on_pairs
            and any(s.drawn == s.size < draw.per_system for s in strata)
            and not (draw.by or draw.mapper)
        ):
            self.warn(f"Some systems have fewer than {draw.per_system:,} responses, so all of theirs were drawn.")
        for warning in list_warnings(round):
            self.warn(warning)
        if round.study.members.filter(role=Role.CODER, retired_at=None).count() < round.coders:
            self.say(f"Next: adjudica invite {round.study.name} NAME --role coder")
            alone = (
                "To code it yourself, take --role lead" if round.coders == 1 else "To work alone, draw with --coders 1"
            )
            self.say(f"{alone}. `adjudica serve` then opens the pages that the link leads to.")

    def _list(self, strata: list[Stratum], *, on_pairs: bool) -> None:
        groups: dict[str, list[Stratum]] = defaultdict(list)
        is_summed = len(strata) > _IN_FULL and not on_pairs
        for stratum in (listed := strata[:_LISTED] if on_pairs else strata):
            # A stratum's name begins with its system, where the draw has any.
            groups[stratum.title.partition(" · ")[0] if is_summed else stratum.title].append(stratum)
        for title, own in groups.items():
            drawn, size = sum(each.drawn for each in own), sum(each.size for each in own)
            self.say(f"  {drawn:>6,} of {size:<7,} {title if own[1:] else own[0].title}")
        if unlisted := len(strata) - len(listed):
            self.say(f"  and {unlisted:,} more, which the round's page lists")
        elif len(groups) < len(strata):
            self.say(f"  in {len(strata):,} strata, which the round's page lists")
