"""Every name that the manual of a release showed must keep its import path."""

import pkgutil

import pytest

RELEASE_0_2 = {
    "oracular": "Ball BayesOracle BlackBoxSolver Component InputError Manifold MaxOracle Model "
    "ModelProblem OracularError Problem ResultFileError Simplex SubspaceSampler hookimpl load "
    "minimize option problem solve worst_case",
    "oracular.checkpoints": "once recording",
    "oracular.games.domains": "Box",
    "oracular.games.driver": "Driver",
    "oracular.games.exchange": "Exchange",
    "oracular.games.game": "Context Game",
    "oracular.games.listings": "Listable Listing",
    "oracular.games.neural.interface": "ABSOLUTE SQUARED Draws Inputs Kind Loss SimulatedGame "
    "SmoothGame outputs_of",
    "oracular.games.oracles": "Peaks",
    "oracular.games.problem": "GameProblem Names Observations",
    "oracular.games.tabulated": "TabulatedGame",
    "oracular.games.verification": "verify",
    "oracular.networks": "screened walk",
    "oracular.poisoning.attacks": "gradient",
    "oracular.poisoning.problems": "TrainingProblem",
    "oracular.poisoning.wrapper": "DefendedClassifier",
    "oracular.problems": "number one_of whole_number",
    "oracular.records": "read",
    "oracular.reproductions": "ROLE",
    "oracular.running": "run_steps",
    "oracular.subspace.descent": "check_gradient descend",
    "oracular.subspace.grassmann": "least_in_span",
    "oracular.subspace.manifolds": "Euclidean Grassmann Multinomial Product",
    "oracular.subspace.stepping": "Backtracking ConjugateGradient Direction Fixed Gradient "
    "StepRule",
    "oracular.subspace.walk": "walk",
    "oracular.testing": "bayes_oracle_checks manifold_checks max_oracle_checks problem_checks "
    "sampler_checks solver_checks",
    "oracular_cli.sweeps.sweeping": "sweep",
    "oracular_cli.tables": "read_sheet write_table",
    "oracular_plugins.regression.estimators": "LeastSquaresRegressor LogisticClassifier",
    "oracular_plugins.svm.estimators": "SVMClassifier",
}


@pytest.mark.parametrize(("module", "names"), RELEASE_0_2.items())
def test_names_in_the_manual_of_0_2_still_import(module, names):
    found = pkgutil.resolve_name(module)
    assert [name for name in names.split() if not hasattr(found, name)] == []
