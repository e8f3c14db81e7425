"""A vocabulary spells no text of its own, and still tells repeated texts apart."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer

from cascadekit import Cascade
from cascadekit.encoding.text import TermWeights

ANSWERS = ["it was very very good", "it was awful", "superb", "it was rather dull today"]
X = pd.DataFrame({"answer": np.repeat(ANSWERS, [9, 6, 12, 3])})
y = X["answer"].map(dict(zip(ANSWERS, [3.0, 0.0, 4.0, 1.0], strict=True)))


def fitted(stage):
    return Cascade(kinds={"answer": "text"}).add("it", stage).fit(X, y)


def test_whole_terms_keep_the_similarities_that_all_terms_give():
    table = fitted("ridge").table(X)
    terms = TermWeights.learn(0, table.texts["answer"], table.values[:, 0], 100)
    assert {term for term in terms.terms if term[0] != "#"} == {"it", "was", "it was"}
    ours = terms(table).toarray()
    theirs = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit_transform(X["answer"])
    assert_allclose(ours @ ours.T, (theirs @ theirs.T).toarray(), atol=1e-12)


def test_a_repeated_text_is_recognised_alone_and_among_others():
    model = fitted("tree")
    new = pd.DataFrame({"answer": [*ANSWERS, None, "it was new"]})
    together = model.predict(new)
    assert_allclose(together[:3], [3, 0, 4], atol=0.5)
    assert_allclose([model.predict(new[k : k + 1])[0] for k in range(len(new))], together)
