"""The decoders and recentering, as scikit-learn estimators.

With default parameters each is its published definition. `base.Decoder` describes what they share.
"""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from bci_online.decoders.base import Decoder, as_matrices
from bci_online.decoders.geometry import congruence, logm, mean, whitener
from bci_online.decoders.members import Linear, Member, NearestMean
from bci_online.decoders.net_settings import NetSettings
from bci_online.decoders.recipe import Mirror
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
        weights, bias = fitted.coef_.reshape(-1, *tangents.shape[1:]), fitted.intercept_
        if len(bias) == 1:
            weights, bias = np.concatenate([0 * weights, weights]), np.append(0, bias)
        return Linear(np.eye(tangents.shape[-1]), weights, bias)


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
    "mdm": MDM,
    "tangent": Tangent,
    "spd-mani-net": SPDManiNet,
    "spd-mani-net-reg": SPDManiNetReg,
}
