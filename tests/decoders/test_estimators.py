from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyriemann import classification
from pyriemann.geometry.distance import distance_riemann
from pyriemann.geometry.mean import mean_riemann
from pyriemann.preprocessing import Whitening
from pyriemann.tangentspace import TangentSpace
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from bci_online.decoders.estimators import MDM, SPMDM, Recenter, Tangent, WindowedSPMDM
from bci_online.decoders.geometry import congruence, mean, submatrices
from bci_online.decoders.model import Model
from bci_online.decoders.recipe import mirror_of
from bci_online.decoders.source import Source, alignment
from bci_online.decoders.subject import Subject
from bci_online.eeg.features import Features, covariance


def recentered(X, subjects):
    people = np.unique(subjects)
    return np.concatenate([Whitening("riemann").fit_transform(X[subjects == s]) for s in people])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("recenter", [False, True])
def test_sp_mdm_equals_a_direct_pyriemann_computation(world, n_classes, recenter):
    X, y, subjects = world.sources(n_classes=n_classes)
    keep = (subjects != 0) | (y != 1)  # one person lacks a class
    X, y, subjects = X[keep], y[keep], subjects[keep]
    target, _ = world.matrices(9)
    ours = SPMDM().fit(X, y, subjects, target[:9] if recenter else None).decision_function(target)
    if recenter:
        X, target = recentered(X, subjects), Whitening("riemann").fit(target[:9]).transform(target)
    D = np.transpose(
        [
            np.mean(
                [
                    distance_riemann(target, mean_riemann(X[(subjects == s) & (y == k)]))
                    for s in np.unique(subjects[y == k])
                ],
                axis=0,
            )
            for k in range(n_classes)
        ]
    )
    assert_allclose(ours, D[:, 0] - D[:, 1] if n_classes == 2 else -D, rtol=0, atol=1e-8)


def test_recentering_and_the_baselines_equal_pyriemanns(world):
    X, y, subjects = world.sources()
    target, _ = world.matrices(9)
    given = {"subjects": subjects, "X_target_unlabeled": target[:9]}
    sources, moved = recentered(X, subjects), Whitening("riemann").fit(target[:9]).transform(target)
    recenter = Recenter()
    assert_allclose(recenter.fit_transform(X, y, **given), sources, rtol=0, atol=1e-8)
    assert_allclose(recenter.transform(target), moved, rtol=0, atol=1e-8)
    assert_array_equal(Recenter().fit_transform(X, y, subjects=subjects), X)

    D = classification.MDM().fit(sources, y).transform(moved)
    assert_allclose(MDM().fit(X, y, **given).decision_function(target), D @ [1, -1], atol=1e-8)
    tangent = make_pipeline(TangentSpace(), LogisticRegression()).fit(sources, y)
    ours = Tangent().fit(X, y, **given).decision_function(target)
    assert_allclose(ours, tangent.decision_function(moved), atol=1e-3)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_every_decoder_transfers_with_scaled_probabilities(world, name, n_classes):
    X, y, subjects = world.sources(n_classes=n_classes)
    target, labels = world.matrices(9, n=112, n_classes=n_classes)
    words = np.array(world.names)
    decoder = clone(world.decoder(name)).fit(X, words[y], subjects, target[:12])
    accuracy = decoder.score(target[12:], words[labels[12:]])
    probabilities = decoder.predict_proba(target[12:])
    assert accuracy > 1 / n_classes + (0.05 if name.endswith("reg") else 0.25)
    assert_allclose(probabilities.sum(1), 1)
    assert abs(probabilities.max(1).mean() - accuracy) < 0.15

    order = np.random.default_rng(0).permutation(len(probabilities))
    assert_array_equal(decoder.predict_proba(target[12:][order]), probabilities[order])
    assert_array_equal(decoder.predict_proba(target[20:21])[0], probabilities[8])


def test_shuffled_source_labels_score_at_chance(world, name):
    X, y, subjects = world.sources()
    target, labels = world.matrices(9, n=60, weakening=0.85)
    scores = []
    for seed in range(8):
        shuffled = np.random.default_rng(seed).permutation(y)
        decoder = world.decoder(name).fit(X, shuffled, subjects, target[:12])
        scores.append(decoder.score(target, labels))
    assert abs(np.mean(scores) - 0.5) < 0.1


def test_labels_overrule_the_sources_only_where_they_disagree(world, name):
    X, y, subjects = world.sources()
    target, labels = world.matrices(9, n=120)

    def accuracy(labels, n):
        given = {"X_target_labeled": target[:n], "y_target_labeled": labels[:n]}
        return world.decoder(name).fit(X, y, subjects, **given).score(target[40:], labels[40:])

    unlabeled = world.decoder(name).fit(X, y, subjects, target[:8]).score(target[40:], labels[40:])
    assert accuracy(labels, 8) >= unlabeled - 0.03
    assert accuracy(1 - labels, 40) > 0.85


def test_a_person_whose_classes_differ_elsewhere_is_learnt_from_their_own_trials(world):
    target, labels = world.matrices(9, n=120)
    target = submatrices(target, np.array([4, 5, 2, 3, 0, 1]))
    given = {"X_target_labeled": target[:40], "y_target_labeled": labels[:40]}
    decoder = SPMDM(components=2).fit(*world.sources(), **given)
    assert decoder.score(target[40:], labels[40:]) > 0.85


def test_with_mirroring_a_mirrored_person_gets_the_opposite_decisions(world):
    mirror = mirror_of(world.channels, ("left_hand", "right_hand"))
    target, _ = world.matrices(9)
    margins = [
        SPMDM(mirror=mirror, components=4).fit(*world.sources(), X[:9]).decision_function(X)
        for X in (target, submatrices(target, np.array(mirror.channels)))
    ]
    assert_allclose(margins[0], -margins[1], atol=1e-8)


@pytest.mark.parametrize(
    ("channels", "classes"),
    [("C3 Cz", "left right"), ("C3 C4 E7", "left right"), ("C3 C4", "left feet"), ("C3 C4", "a b")],
)
def test_nothing_is_mirrored_without_its_opposite(channels, classes):
    assert mirror_of(channels.split(), classes.split()) is None


def test_the_regulariser_moves_a_person_onto_the_weighted_mean(world):
    own, *others = (mean(world.matrices(seed)[0]) for seed in range(4))
    closeness = 1 / distance_riemann(np.array(others), own)
    target = 0.9 * own + 0.1 * np.tensordot(closeness / closeness.sum(), others, 1)
    for means in (others, [own, *others]):
        assert_allclose(congruence(own, alignment(own, np.array(means), 0.1)), target)


def test_epochs_serve_as_well_as_their_covariances(world):
    (signals, y), (X, _) = world.signals(0), world.matrices(0)
    from_epochs = MDM().fit(signals[:, 0], y).predict_proba(signals[:, 0])
    assert_allclose(from_epochs, MDM().fit(X, y).predict_proba(X))


def test_mistakes_in_fit_are_named(world):
    X, y, subjects = world.sources()
    with pytest.raises(ValueError, match="subjects"):
        SPMDM().fit(X, y)
    with pytest.raises(ValueError, match="together"):
        MDM().fit(X, y, X_target_labeled=X)
    with pytest.raises(ValueError, match="two classes"):
        MDM().fit(X, 0 * y, subjects)
    with pytest.raises(ValueError, match="finite"):
        MDM().fit(X * np.nan, y)


def test_a_mirror_finds_its_classes_in_any_order_or_refuses(world):
    X, y, subjects = world.sources(n_classes=3)
    target, names = world.matrices(9, n_classes=3)[0], np.array(world.names)

    def fitted(classes, labels):
        decoder = MDM(mirror=mirror_of(world.channels, classes))
        return decoder.fit(X, labels, subjects, target[:12]).predict_proba(target)

    expected = fitted(["feet", "left", "right"], names[y])
    assert_array_equal(fitted(["left", "right", "feet"], names[y]), expected)
    assert_array_equal(fitted(["feet", "left", "right"], (y + 1) % 3), expected)
    with pytest.raises(ValueError, match="no telling which"):
        fitted(["left", "right", "feet"], y)


@pytest.mark.parametrize(("n_classes", "sfreq"), [(2, 100), (4, None)])
def test_windowed_sp_mdm_transfers_with_any_number_of_classes(world, n_classes, sfreq):
    people = [world.signals(seed, n=80, n_classes=n_classes) for seed in range(5)]
    (new, wanted), X, y = people.pop(), *map(np.concatenate, zip(*people, strict=True))
    decoder = WindowedSPMDM(sfreq=sfreq).fit(X[:, 0], y, np.repeat(range(4), 80), new[:12, 0])
    chances = decoder.predict_proba(new[12:, 0])
    correct = np.mean(chances.argmax(1) == wanted[12:])
    assert correct > 0.8
    assert chances.max(1).mean() == pytest.approx(correct, abs=0.12)
    np.testing.assert_allclose(decoder.predict_proba(new[20:21, 0]), chances[8:9])


@pytest.mark.parametrize("name", ["sp-mdm", "windowed-sp-mdm"])
def test_what_subjects_keep_between_folds_never_changes_a_source(world, name):
    decoder, features = world.decoder(name), Features()
    features = features.with_parts(decoder.parts(features.bands[0], features.window))
    blank = Model("", world.names[:2], world.channels, features, source_channels=world.channels)
    random = np.random.default_rng(0)
    trials = covariance(random.normal(size=(5, 12, len(features.segments), 6, 30)))
    kept = [Subject(own, np.arange(12) % 2, 2) for own in trials]
    for _ in range(12):
        who, rows = random.permutation(5)[:3], np.sort(random.permutation(6)[:5])
        decoder.mirror = mirror_of(world.channels, blank.classes) if random.random() < 0.5 else None
        fresh = [Subject(trials[number], np.arange(12) % 2, 2) for number in who]
        logits = [
            replace(blank, source=decoder.train(subjects, blank, [True], [rows]))
            .calibrate([world.channels[row] for row in rows], cut := submatrices(trials[0], rows))
            .logits(cut)
            for subjects in ([kept[number] for number in who], fresh)
        ]
        np.testing.assert_array_equal(*logits)

    source = decoder.train(kept[1:], blank, [True], [rows])
    for which in (slice(0, None, 1), slice(3, None, 2)):
        asked = (kept[0], features, rows, which, True)
        shortcut, plain = source.held_out_scores(*asked), Source.held_out_scores(source, *asked)
        np.testing.assert_allclose(shortcut, plain, atol=1e-5 * plain.std())
