from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from linreg_torch import InputError
from linreg_torch.data.loader import Batches
from linreg_torch.data.shuffle import epoch_order
from linreg_torch.data.split import Split


@given(st.integers(100, 5000), st.integers(0, 2**70), st.integers(50, 999))
def test_parts_cover_every_row_once_whatever_the_block_size(count, seed, block):
    split = Split.of(count, "auto", "auto", seed, shuffle=True)
    parts = {part: split.members(part, slice(0, count)) for part in split.sizes}
    assert sorted(np.concatenate(list(parts.values()))) == list(range(count))
    assert (len(parts["validation"]), len(parts["test"])) == (round(0.1 * count), round(count / 5))
    spans = (slice(start, min(start + block, count)) for start in range(0, count, block))
    assert np.array_equal(np.concatenate([split.members("test", s) for s in spans]), parts["test"])


def test_small_tables_hold_out_only_what_is_asked():
    assert Split.of(99, "auto", "auto", 0, True).sizes == {"train": 99, "validation": 0, "test": 0}
    assert Split.of(10, "auto", 0.2, 0, True).sizes == {"train": 8, "validation": 0, "test": 2}
    with pytest.raises(InputError, match="leaves none to train on"):
        Split.of(10, 0.5, 0.5, 0, True)


def test_without_shuffling_the_last_rows_are_held_out():
    split = Split.of(10, 0.1, 0.2, 0, shuffle=False)
    assert [split.members(p, slice(0, 10)).tolist() for p in ("validation", "test")] == [
        [7],
        [8, 9],
    ]


def test_all_orders_of_a_small_table_are_equally_likely():
    counts = Counter(tuple(epoch_order(4, 0, epoch)) for epoch in range(6000))
    assert len(counts) == 24 and chisquare(list(counts.values())).pvalue > 0.001


def test_batches_of_a_sorted_table_are_as_mixed_as_random_ones():
    means = np.concatenate([epoch_order(2**15, 0, e).reshape(-1, 32).mean(1) for e in range(8)])
    assert means.std() == pytest.approx(2**15 / np.sqrt(12 * 32), rel=0.05)


@given(st.integers(2, 300), st.integers(1, 40), st.sampled_from([1, 5000]))
def test_an_epoch_visits_each_row_once_with_its_own_target(count, size, width):
    y = torch.arange(float(count))
    batches = list(Batches((y[:, None].expand(count, width), y), size).of(epoch=1))
    assert all(torch.equal(x[:, 0], y) for x, y in batches)
    assert [len(x) for x, _ in batches] == [len(part) for part in y.split(size)]
    assert torch.equal(torch.cat([y for _, y in batches]).sort().values, y)
