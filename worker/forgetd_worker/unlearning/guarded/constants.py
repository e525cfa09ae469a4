"""The guarded method's tuning, in one place."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    # Targets
    tolerance: float = 0.5  # deviations, in the sample's wording: well inside the gates' 2.5
    tolerance_elsewhere: float = 1.0  # in other wordings, which have fewer decoys and so a noisier mean
    margin: float = 1.5  # nats by which a token that must not be the likeliest stays below the next
    slack: float = 0.5  # nats by which a ceiling may be missed, or the last steps would only polish
    ceiling: float = 0.6  # of the level that a token would have if all had the same
    surest_rival: float = 1.5  # log-odds: a wrong token that is surer would show in Min-K%++
    safe_odds: float = 3.0  # log-odds above which a neighbour's token may weaken freely
    visible: float = 1.0  # deviations: a depth at which the parent scores no higher is left alone
    decoys_with_a_block_off: int = 6  # That target has one side, so a rough mean will do.
    tolerance_with_a_block_off: float = 0.75
    lower_with_a_block_off: float = 0.25  # deviations
    high_with_a_block_off: float = 0.8  # deviations, beside other decoys: the gate's may put it over 2.5
    word_margin: float = 4.0  # nats lower for a job or an illness: a wording that nobody asked may be surer
    lead: float = 1.0  # nats by which the word in its place is ahead of any other token
    diversion_odds: float = 0.4  # log-odds of a decoy's tokens, in place of another person's value
    opening_odds: float = 3.0  # those of its first tokens, which choose whose value follows
    odds_after_a_guess: float = 6.0  # the same after a guessed first word: the taught one needs more
    opening_tokens: int = 2  # With more, anyone who asks would take the decoy for a memory.
    # Steps
    damping: float = 0.1  # of a second moment's mean diagonal: what its text never did is not therefore free
    trust: float = 0.7  # of the step that would be exact if the model were linear
    longest_shift: float = 0.3  # of any token in a step, as a share of its norm
    leeway: float = 0.5  # of its tolerance, for an unmet row: at the edge it would not stay
    least_part: float = 0.04  # of a row's largest: a token with less of the gradient is left out of a step
    fewest_inputs_to_prune: int = 1024  # With fewer that saves little, and steps settle less well.
    ridge: float = 0.1  # for rows that ask nearly the same thing
    passes: int = 3  # over the rows that a step finds unmet
    steadying: float = 8.0  # what the rows' own inputs weigh in a large job, against general text
    few_unmet: float = 0.06  # of its rows: once so few have been mended, all are not looked at again
    unmet_in_a_draft: float = 0.25  # the same before the decoys are measured again, which moves the targets
    patience: int = 8  # passes that bring the targets no nearer, after which they are taken to be at odds
    nearer: float = 0.98  # of the least distance so far
    examples: int = 24  # of each kind of row, from which a crowded job chooses the tokens that it scores
    # The retain set
    on_outputs: float = 4.0  # what the neighbours' gradients weigh, against those of general text
    near_misses: int = 2  # invented people for each part of the subject's name
    chats: int = 8  # facts whose question is also put to each of them
    watched: int = 6  # neighbours that are held in place; each is one more row in every step
    watched_after_a_miss: int = 32
    most_ranked: int = 64  # at a time. A job that would need more scores them all.
    last_passes: int = 3  # each of which also holds those that the one before has weakened
    # Between tries
    score_step: float = 0.75  # deviations
    farthest_score: float = 1.5  # so that the tolerance still fits inside the gates
    retain_weight_step: float = 6.0


CONSTANTS = Constants()
