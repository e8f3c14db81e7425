"""Chooses the few splits on which a learner tries its own settings."""

from cascadekit import Array, Index

Split = tuple[Index, Index]

_ENOUGH_TEST_ROWS = 150
_MOST_SPLITS = 3


def trial_splits(splits: list[Split], counted: Array) -> list[Split]:
    """Return one split, or up to three where their test parts are small.

    The largest training parts are preferred: among forward splits, those are the latest. Only
    the `counted` rows stay in, and a split with an empty part is dropped, so none may be left.
    """
    chosen: list[Split] = []
    tested = 0
    for all_train, all_test in sorted(splits, key=lambda split: -len(split[0])):
        train = all_train[counted[all_train]]
        test = all_test[counted[all_test]]
        if len(train) and len(test):
            chosen.append((train, test))
            tested += len(test)
        if tested >= _ENOUGH_TEST_ROWS or len(chosen) == _MOST_SPLITS:
            break
    return chosen
