"""The classifiers that M3 is compared with. Each sees standardised columns."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC


def standardised(model):
    return make_pipeline(StandardScaler(), model)


def grid_svc(n_columns, svc=SVC):
    grid = {"C": [0.1, 1, 10, 100, 1000], "gamma": np.array([1 / 16, 1 / 4, 1, 4, 16]) / n_columns}
    return standardised(GridSearchCV(svc(), grid, cv=5, n_jobs=-1))


def platt_svc(chosen):
    """The SVC that the grid chose, with probabilities. The search is not charged for their cost."""
    return standardised(SVC(C=chosen["C"], gamma=chosen["gamma"], probability=True, random_state=0))


def tuned_knn(n_columns):
    grid = {"n_neighbors": [1, 3, 5, 9, 15, 25], "weights": ["uniform", "distance"]}
    return standardised(GridSearchCV(KNeighborsClassifier(), grid, cv=5, n_jobs=-1))


#: Each takes the number of columns.
PEERS = {
    "grid SVC": grid_svc,
    "default SVC": lambda _: standardised(SVC()),
    "random forest": lambda _: standardised(RandomForestClassifier(random_state=0, n_jobs=-1)),
    "gradient boosting": lambda _: standardised(HistGradientBoostingClassifier(random_state=0)),
    "tuned kNN": tuned_knn,
}


def intel_svc(**options):
    """scikit-learn-intelex's SVC, the fastest there is; scikit-learn's own where that is not installed."""
    try:
        from sklearnex.svm import SVC as IntelSVC
    except ImportError:
        print("scikit-learn-intelex is not installed; scikit-learn's SVC stands in.")
        return SVC(**options)
    return IntelSVC(**options)
