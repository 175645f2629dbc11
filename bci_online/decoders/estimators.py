"""The decoders and recentering, as scikit-learn estimators.

With default parameters each is its published definition. `base.Decoder` describes what they share.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from bci_online.decoders import windowed_training
from bci_online.decoders.base import Decoder, as_matrices
from bci_online.decoders.geometry import congruence, logm, mean, whitener
from bci_online.decoders.members import Linear, LogVariance, Member, NearestMean
from bci_online.decoders.model import Model
from bci_online.decoders.net_settings import NetSettings
from bci_online.decoders.recipe import Mirror
from bci_online.decoders.source import Source
from bci_online.decoders.subject import Subject
from bci_online.decoders.windowed import WindowedSource, split_band, tiles
from bci_online.eeg.channels import DEFAULT_CHANNELS
from bci_online.eeg.features import Features, Segment, Window, covariance, window_samples
from bci_online.errors import require_extra


class SPMDM(Decoder):
    """Subject-prototype MDM: a class's distance is the average over each person's mean of it.

    Parameters
    ----------
    mirror : Mirror, optional
        Also learn from each source trial's mirror image. See `recipe.mirror_of`.
    components : int, optional
        After recentering, keep only this many spatial directions.
    """

    by_subject: ClassVar = True


class WindowedSPMDM(Decoder):
    """SP-MDM with log-Euclidean distances, in each half second of the epoch and in two bands.

    ``X`` must be band-passed epochs, (n_trials, p, n_times), since it is cut into windows.

    Parameters
    ----------
    sfreq : float, optional
        The sampling rate in Hz. With it, the epochs are split at 13 Hz and into windows of 0.5 s.
        Without, they stay in one band and are cut into six windows.
    mirror : Mirror, optional
        Also learn from each source person's mirror image. See `recipe.mirror_of`.
    """

    by_subject: ClassVar = True
    window: ClassVar = (0.25, 3.25)

    def __init__(self, *, sfreq: float | None = None, mirror: Mirror | None = None) -> None:
        self.sfreq, self.mirror = sfreq, mirror

    def parts(self, band: Window, window: Window) -> list[Segment]:
        return tiles(split_band(band), window)

    def prepare(self, subject: Subject, blank: Model) -> None:
        self._unscaled([subject], blank, ())
        windowed_training.summarised(subject, self._segments(blank), _usual_rows(blank))

    def _unscaled(
        self,
        subjects: Sequence[Subject],
        blank: Model,
        sides: Sequence[bool],
        whole: Source | None = None,
    ) -> Source:
        segments = self._segments(blank)
        if isinstance(whole, WindowedSource):
            weights = whole.weights
        else:
            weights = windowed_training.window_weights(
                subjects, segments, _usual_rows(blank), self.mirror
            )
        return windowed_training.source_of(subjects, segments, weights, self.mirror)

    @staticmethod
    def _segments(blank: Model) -> np.ndarray:
        """Find the windows, band by band. They are the first parts."""
        features = blank.features
        bands = split_band(features.bands[0])
        if tiles(bands, features.window)[0] not in features.segments:
            bands = [features.bands[0]]
        found = list(map(features.segments.index, tiles(bands, features.window)))
        return np.reshape(found, (len(bands), -1))

    def _features_of(self, X: np.ndarray) -> Features:
        whole = Features(
            bands=Features().bands[:1], window=(0, X.shape[-1] / self.sfreq if self.sfreq else 3)
        )
        bands = split_band(whole.bands[0]) if self.sfreq else [whole.bands[0]]
        return whole.with_parts(tiles(bands, whole.window))

    def _trials(self, X: np.ndarray, features: Features) -> np.ndarray:
        X = np.asarray(X, float)
        if as_matrices(X) is X:
            raise ValueError("WindowedSPMDM needs epochs, (n_trials, p, n_times), not covariances.")
        (low, high), n_times = features.bands[0], X.shape[-1]
        signals = dict.fromkeys(features.filters, X)
        if self.sfreq:
            hertz = np.fft.rfftfreq(n_times, 1 / self.sfreq).clip(low, high - 1e-6)
            spectra = np.fft.rfft(X)
            for band in features.filters[1:]:
                kept = (hertz >= band[0]) & (hertz < band[1])
                signals[band] = np.fft.irfft(spectra * kept, n_times)
        rate = n_times / features.window[1]
        cuts = ((band, slice(*window_samples(window, rate))) for band, window in features.segments)
        return np.stack([covariance(signals[band][..., times]) for band, times in cuts], axis=1)


def _usual_rows(blank: Model) -> np.ndarray:
    """Return the channels that a session decodes by default."""
    usual = [row for row, name in enumerate(blank.channels) if name in DEFAULT_CHANNELS]
    return np.array(usual if len(usual) == len(DEFAULT_CHANNELS) else range(len(blank.channels)))


class CSPLDA(Decoder):
    """The field's baseline: pyRiemann's common spatial patterns, and LDA with shrinkage.

    Parameters
    ----------
    n_filters : int
    """

    needs: ClassVar = ("pyriemann", "pipelines")

    def __init__(self, *, n_filters: int = 6) -> None:
        super().__init__()
        self.n_filters = n_filters

    def learn(self, matrices: np.ndarray, labels: np.ndarray, held_out: np.ndarray) -> Member:
        from pyriemann.spatialfilters import CSP

        csp = CSP(min(self.n_filters, matrices.shape[-1]))
        lda = LinearDiscriminantAnalysis(
            "lsqr", "auto", np.full(labels.max() + 1, 1 / (labels.max() + 1))
        )
        lda.fit(csp.fit_transform(matrices, labels), labels)
        return LogVariance(csp.filters_.T, *_per_class(lda.coef_, lda.intercept_))


def _per_class(weights: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For two classes scikit-learn gives only the second's row."""
    return (
        (np.concatenate([0 * weights, weights]), np.append(0, bias))
        if len(bias) == 1
        else (weights, bias)
    )


class MDM(Decoder):
    """Minimum distance to mean, with one mean per class over all source people.

    Parameters
    ----------
    mirror : Mirror, optional
        Also learn from each source trial's mirror image. See `recipe.mirror_of`.
    components : int, optional
        After recentering, keep only this many spatial directions.
    """

    def learn(self, matrices: np.ndarray, labels: np.ndarray, held_out: np.ndarray) -> Member:
        return NearestMean.of(matrices, labels)


class Tangent(Decoder):
    """Logistic regression on tangent vectors.

    Parameters
    ----------
    C : float
        A smaller one regularises more.
    mirror : Mirror, optional
        Also learn from each source trial's mirror image. See `recipe.mirror_of`.
    components : int, optional
        After recentering, keep only this many spatial directions.
    """

    tuned: ClassVar = {"C": 0.01}

    def __init__(
        self, *, C: float = 1.0, mirror: Mirror | None = None, components: int | None = None
    ) -> None:
        super().__init__(mirror=mirror, components=components)
        self.C = C

    def learn(self, matrices: np.ndarray, labels: np.ndarray, held_out: np.ndarray) -> Member:
        tangents = logm(matrices)
        fitted = LogisticRegression(C=self.C, max_iter=1000)
        fitted.fit(tangents.reshape(len(tangents), -1), labels)
        weights = fitted.coef_.reshape(-1, *tangents.shape[1:])
        return Linear(np.eye(tangents.shape[-1]), *_per_class(weights, fitted.intercept_))


class SPDManiNet(Decoder):
    """SPD-Mani-Net (Peng et al., 2023): a Siamese net of BiMap and shrinkage layers, then MDM.

    Parameters
    ----------
    net : NetSettings, optional
        Sizes and training. `net_settings.PRESETS` holds the paper's.
    on_epoch : callable, optional
        Called after each training epoch with its number and the held-out log loss.
    mirror : Mirror, optional
        Also learn from each source trial's mirror image. See `recipe.mirror_of`.
    components : int, optional
        After recentering, keep only this many spatial directions.
    """

    scaling_folds: ClassVar = 2
    needs: ClassVar = ("torch", "net")

    def __init__(
        self,
        *,
        net: NetSettings | None = None,
        on_epoch: Callable[[int, float], None] | None = None,
        mirror: Mirror | None = None,
        components: int | None = None,
    ) -> None:
        super().__init__(mirror=mirror, components=components)
        self.net = net
        self.on_epoch = on_epoch

    def learn(self, matrices: np.ndarray, labels: np.ndarray, held_out: np.ndarray) -> Member:
        require_extra("torch", "net", "Training SPD-Mani-Net")
        from bci_online.decoders.net import train_net

        net = train_net(matrices, labels, held_out, self.net or NetSettings(), self.on_epoch)
        return net.member(matrices, labels)


class SPDManiNetReg(SPDManiNet):
    """SPD-Mani-Net+Reg: in place of recentering, each person is drawn towards the others.

    Parameters
    ----------
    pull : float
        The paper's lambda: the others' share in a person's new mean.
    net, on_epoch, mirror, components
        As for `SPDManiNet`.
    """

    def __init__(
        self,
        *,
        pull: float = 0.1,
        net: NetSettings | None = None,
        on_epoch: Callable[[int, float], None] | None = None,
        mirror: Mirror | None = None,
        components: int | None = None,
    ) -> None:
        super().__init__(net=net, on_epoch=on_epoch, mirror=mirror, components=components)
        self.pull = pull


class Recenter(TransformerMixin, BaseEstimator):
    """Recentering alone, for a pipeline that ends in some other classifier.

    `fit_transform` moves each source person's mean to the identity, and `transform` moves new
    trials by the mean of the target's slice. Without a slice, neither changes anything.
    """

    __metadata_request__fit: ClassVar = dict.fromkeys(
        ("subjects", "X_target_unlabeled", "X_target_labeled"), True
    )

    def fit(
        self,
        X: np.ndarray,
        y: np.ndarray | None = None,
        subjects: np.ndarray | None = None,
        X_target_unlabeled: np.ndarray | None = None,
        X_target_labeled: np.ndarray | None = None,
    ) -> Self:
        """Take the reference from the target's slice.

        Parameters
        ----------
        X, y, subjects
            As for `fit_transform`. They are not used here.
        X_target_unlabeled, X_target_labeled : ndarray, optional
            The slice, of shape (n_slice, p, p) or (n_slice, p, n_times).

        Returns
        -------
        self
        """
        target = X_target_unlabeled if X_target_labeled is None else X_target_labeled
        self.reference_ = None if target is None else mean(as_matrices(target))
        return self

    def fit_transform(self, X: np.ndarray, y: np.ndarray | None = None, **given: Any) -> np.ndarray:
        """Fit, and recenter each source person on their own mean.

        Parameters
        ----------
        X : ndarray, shape (n_trials, p, p) or (n_trials, p, n_times)
        y : ndarray, shape (n_trials,), optional
        **given
            ``subjects``, of shape (n_trials,), and the slice, as for `fit`.

        Returns
        -------
        ndarray, shape (n_trials, p, p)
        """
        matrices = as_matrices(X).copy()
        if self.fit(X, y, **given).reference_ is not None:
            owners = np.asarray(given.get("subjects", np.zeros(len(X))))
            for own in (owners == subject for subject in np.unique(owners)):
                matrices[own] = congruence(matrices[own], whitener(mean(matrices[own])))
        return matrices

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Recenter the target's trials.

        Parameters
        ----------
        X : ndarray, shape (n_trials, p, p) or (n_trials, p, n_times)

        Returns
        -------
        ndarray, shape (n_trials, p, p)
        """
        check_is_fitted(self)
        X = as_matrices(X)
        return X if self.reference_ is None else congruence(X, whitener(self.reference_))


DECODERS: dict[str, type[Decoder]] = {
    "sp-mdm": SPMDM,
    "windowed-sp-mdm": WindowedSPMDM,
    "mdm": MDM,
    "tangent": Tangent,
    "csp-lda": CSPLDA,
    "spd-mani-net": SPDManiNet,
    "spd-mani-net-reg": SPDManiNetReg,
}
