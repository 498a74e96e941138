"""Seeded shuffles that need no stored state: a row's place follows from its number alone."""

import numpy as np

# Each use of the seed draws from its own stream, so that none can shift another.
SPLIT_STREAM, EPOCH_STREAM, INIT_STREAM, SYNTHETIC_STREAM, WINDOW_STREAM = range(5)

ROUNDS = 4
FEWEST_BITS = 10  # shorter numbers mix too poorly to make all orders equally likely


def shuffle_key(count: int, *seed: int) -> tuple[np.ndarray, np.uint64, np.uint64]:
    """The arguments of `scramble` for one shuffle of at least `count` numbers."""
    bits = max(FEWEST_BITS, (count - 1).bit_length())
    words = np.random.SeedSequence(seed).generate_state(2 * ROUNDS, np.uint64)
    words[::2] |= np.uint64(1)  # an odd multiplier can be undone, so no two numbers collide
    return words, np.uint64((1 << bits) - 1), np.uint64(bits // 2)


def scramble(
    number: np.ndarray, words: np.ndarray, mask: np.uint64, shift: np.uint64
) -> np.ndarray:
    """Map 0..mask onto itself, one to one. The compiled epoch runs this on single numbers."""
    for turn in range(ROUNDS):
        number = (number * words[2 * turn] + words[2 * turn + 1]) & mask
        number = number ^ (number >> shift)
    return number


def epoch_order(count: int, seed: int, epoch: int) -> np.ndarray:
    """The order in which an epoch visits `count` rows."""
    words, mask, shift = shuffle_key(count, seed, EPOCH_STREAM, epoch)
    rows = scramble(np.arange(int(mask) + 1, dtype=np.uint64), words, mask, shift)
    return rows[rows < count].view(np.int64)


def is_sampled(rows: np.ndarray, count: int, most: int) -> np.ndarray:
    """Whether each of `rows` is in one fixed sample of `most` out of `count`."""
    return shuffled_places(rows, count, 0) < most


def shuffled_places(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Where each of `rows` lands when all `count` rows are shuffled for the split."""
    key = shuffle_key(count, seed, SPLIT_STREAM)
    places = scramble(rows.astype(np.uint64), *key)
    outside = np.flatnonzero(places >= count)
    while len(outside):  # walking on until a place is in range keeps the map one to one
        places[outside] = scramble(places[outside], *key)
        outside = outside[places[outside] >= count]
    return places.view(np.int64)
