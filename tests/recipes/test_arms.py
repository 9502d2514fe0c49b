"""What the recipes plan, and what flags make of it. Nothing is run."""

import pytest
from sklearn.neighbors import KNeighborsClassifier

from pavesearch import Arm, Estimator, InputError, Int, Stage, Study
from pavesearch.recipes import RECIPES
from pavesearch.recipes.recipe import Recipe
from pavesearch.study.settings import Protocol
from tests.support import blobs

ABLATION = [
    "aheo without filters",
    "aheo without augmentation",
    "aheo with filters only",
    "aheo without preprocessing",
]
SELECTIONS = [
    "sigmoid selection",
    "sigmoid-size random mask",
    "threshold selection",
    "threshold-size random mask",
]


def planned(data, recipe, **flags):
    return {arm.spec.name: arm for arm in Study(data, recipe=recipe, **flags).plan.arms}


def untuned(stage):
    return stage.model.complete(stage.spec.published)


def searchers(arm):
    return [stage.spec.searcher for stage in arm.stages]


@pytest.mark.parametrize(
    ("recipe", "names", "repeats", "test_size"),
    [
        ("sealed-cracks", ["svm", "forest", "mlp", "cnn"], 20, 0.1),
        ("deep-features", ["resnet18", "resnet18 + forest", *SELECTIONS], 1, 0.15),
        ("crack-patterns", ["lightgbm", "mlp", "svm", "cnn"], 20, 0.3),
        ("scattering", ["mlp"], 1, 0.2),
        ("ridgelet", ["aheo", "heoa", "adam", "hybrid", *ABLATION, "cnn", "resnet18"], 1, 0.15),
    ],
)
def test_a_recipe_plans_its_papers_comparison_without_class_weights(
    images, recipe, names, repeats, test_size
):
    plan = Study(images, recipe=recipe).plan
    assert [arm.spec.name for arm in plan.arms] == names
    assert (plan.spec.repeats, plan.spec.test_size) == (repeats, test_size)
    assert not any(stage.model.complete({})["balanced"] for arm in plan.arms for stage in arm.stages)


def test_a_table_gets_the_arms_that_need_no_images():
    assert list(planned(blobs(), "sealed-cracks")) == ["svm", "forest", "mlp"]
    assert list(planned(blobs(), "crack-patterns")) == ["lightgbm", "mlp", "svm"]
    assert list(planned(blobs(), "scattering")) == ["mlp"]
    assert list(planned(blobs(), "ridgelet")) == [
        "aheo",
        "heoa",
        "adam",
        "hybrid",
        "aheo without preprocessing",
    ]
    with pytest.raises(InputError, match="needs images"):
        planned(blobs(), "deep-features")


def test_the_salp_swarm_searches_kernel_widths_from_a_tenth_to_a_hundred(images):
    arm = planned(images, "sealed-cracks")["svm"]
    stage, columns = arm.stages[0], len(arm.features.columns())
    gammas = [
        value / columns
        for value in (stage.domains["relative_gamma"].low, stage.domains["relative_gamma"].high)
    ]
    assert [(2 * gamma) ** -0.5 for gamma in gammas] == pytest.approx([100, 0.1])
    assert (stage.spec.metric, stage.planned_trials, untuned(stage)["multiclass"]) == (
        "informedness",
        2000,
        "ovr",
    )


def test_the_ablation_varies_filters_augmentation_and_oversampling_apart(images):
    arms = planned(images, "ridgelet")
    steps = [
        (
            arms[name].features.settings["median"] > 0,
            arms[name].spec.copies > 0,
            arms[name].stages[0].spec.oversample,
        )
        for name in ["aheo", *ABLATION]
    ]
    assert steps == [(1, 1, 1), (0, 1, 1), (1, 0, 1), (1, 0, 0), (0, 0, 0)]


@pytest.mark.parametrize(
    ("features", "median"),
    [("lbp", 3), ("texture", 3), ("sealed+lbp", 3), ("texture:median=5", 5), ("lbp:median=5+sealed", 5)],
)
def test_other_features_keep_the_ablations_filters(images, features, median):
    arms = planned(images, "ridgelet", features=features)
    filters = {
        name.rpartition("/")[2]: {
            (part.settings["median"], part.settings["clahe"]) for part in arm.features.parts
        }
        for name, arm in arms.items()
    }
    assert filters["aheo"] == filters["aheo with filters only"] == {(median, 2)}
    assert filters["aheo without filters"] == filters["aheo without preprocessing"] == {(0, 0)}
    assert arms["cnn"].spec == planned(images, "ridgelet")["cnn"].spec


def test_a_filter_that_the_recipe_does_not_use_reaches_every_arm(images):
    arms = planned(images, "ridgelet", features="lbp:sharpen=true", models="ridgelet")
    assert {arm.features.settings["sharpen"] for arm in arms.values()} == {True}


def test_pictures_go_to_networks_and_columns_to_the_other_models(images):
    arms = planned(images, "sealed-cracks", features="lbp,patterns,pixels:size=32", models="svm,cnn")
    assert list(arms) == ["lbp/svm", "patterns/svm", "pixels:size=32/cnn"]
    smaller = planned(images, "deep-features", features="pixels:size=96")
    assert {arm.spec.features for arm in smaller.values()} == {"pixels:sharpen=true,size=96"}


@pytest.mark.parametrize(("recipe", "features"), [("deep-features", "lbp"), ("scattering", "pixels")])
def test_features_that_no_arm_reads_are_refused(images, recipe, features):
    with pytest.raises(InputError, match="none of these arms reads"):
        planned(images, recipe, features=features)


def test_listed_models_keep_their_arms_unchanged_so_that_a_study_can_grow(images):
    whole, part = planned(images, "crack-patterns"), planned(images, "crack-patterns", models="svm,lightgbm")
    assert [arm.spec for arm in part.values()] == [whole["lightgbm"].spec, whole["svm"].spec]


def test_a_listed_setting_beats_the_recipes_and_leaves_the_search(images):
    arms = planned(images, "sealed-cracks", models="svm:C=3,balanced=true,forest:trees=7")
    svm = arms["svm"].stages[0]
    assert svm.model.fixed == {"C": 3, "balanced": True, "multiclass": "ovr"}
    assert list(svm.domains) == ["relative_gamma"]
    assert untuned(arms["forest"].stages[0])["trees"] == 7


def test_a_model_listed_twice_gives_two_arms(images):
    arms = planned(images, "deep-features", models="resnet18,forest:trees=5,forest:trees=9")
    assert len(arms) == 1 + 2 * 5
    control = arms["sigmoid-size random mask/forest:trees=9"]
    assert [untuned(stage)["trees"] for stage in control.stages[1:]] == [9, 9]
    assert control.spec.seeded_as == "sigmoid selection/forest:trees=9"


def test_a_setting_in_which_the_arms_differ_picks_among_them(images):
    arms = planned(images, "ridgelet", models="ridgelet:trainer=aheo,units=4,ridgelet:trainer=adam")
    assert list(arms) == ["aheo", "adam", *ABLATION]
    assert [untuned(arms[name].stages[0])["units"] for name in ("aheo", "adam")] == [4, 8]


def test_one_flag_freezes_the_network_in_every_arm(images):
    arms = planned(images, "deep-features", models="resnet18:frozen=true,forest")
    assert len(arms) == 6
    (network,) = {arm.stages[0].spec.model for arm in arms.values()}
    assert "frozen=true" in network


def test_a_model_from_outside_reads_the_recipes_features(images):
    assert list(planned(images, "sealed-cracks", models="svm,lightgbm")) == ["svm", "sealed/lightgbm/ssa"]
    assert list(planned(images, "scattering", models="cnn,svm", features="lbp", searchers="woa")) == [
        "cnn/woa",
        "lbp/svm/woa",
    ]
    assert list(planned(images, "deep-features", models="svm")) == ["resnet18:sharpen=true/svm/ssa"]
    assert list(planned(blobs(), "scattering", models="svm")) == ["svm/ssa"]


def test_a_users_estimator_is_never_mistaken_for_the_built_in_model_of_its_name():
    mine = Estimator(KNeighborsClassifier(), {"n_neighbors": Int(1, 9)}, name="svm")
    (arm,) = planned(blobs(), "sealed-cracks", models=mine).values()
    assert arm.stages[0].model is mine


def test_a_users_recipe_takes_the_same_flags():
    mine = Estimator(KNeighborsClassifier(), {"n_neighbors": Int(1, 9)}, name="knn")
    recipe = Recipe(
        Protocol(), lambda _: [Arm("near", [Stage(mine, "ssa", budget=7)]), Arm("svm", [Stage("svm")])]
    )
    assert planned(blobs(), recipe)["near"].stages[0].spec.budget == 7
    (arm,) = planned(blobs(), recipe, models=mine.fixing(weights="distance"), budget=5).values()
    assert (arm.spec.name, arm.stages[0].spec.budget, arm.stages[0].model.fixed) == (
        "near",
        5,
        {"weights": "distance"},
    )


def test_searchers_tune_the_arm_whose_published_settings_none_tries():
    arms = planned(blobs(), "crack-patterns", models="lightgbm", searchers="none,ssa", budget=30)
    published, tuned = (arms[name].stages[0] for name in ("lightgbm/none", "lightgbm/ssa"))
    assert [untuned(published)[name] for name in ("num_leaves", "max_depth", "lambda_l1")] == [21, 6, 1]
    assert (published.planned_trials, tuned.planned_trials) == (1, 30)
    assert "num_leaves" in tuned.domains


def test_searchers_take_over_the_selection_and_leave_the_shared_network_alone(images):
    arms = planned(images, "deep-features", searchers="ssa,aheo")
    assert len(arms) == 2 + 2 * len(SELECTIONS)
    assert len({arm.stages[0].spec.model_dump_json() for arm in arms.values()}) == 1
    control = arms["threshold-size random mask/aheo"]
    assert searchers(control) == ["grid", "aheo", "none"]
    assert control.spec.seeded_as == "threshold selection/aheo"
    assert searchers(
        planned(images, "deep-features", models="resnet18", searchers="ssa")["resnet18/ssa"]
    ) == ["ssa"]


def test_none_trains_the_published_network_and_still_selects(images):
    arm = planned(images, "deep-features", searchers="none")["sigmoid selection/none"]
    assert searchers(arm) == ["none", "woa:population=20"]
    assert (untuned(arm.stages[0])["rate"], untuned(arm.stages[0])["epochs"]) == (1e-4, 40)
    assert (arm.stages[1].spec.select.weight, arm.stages[1].planned_trials) == (0.7, 1000)


@pytest.mark.parametrize("recipe", list(RECIPES))
def test_every_recipe_takes_every_kind_of_flag(images, recipe):
    arms = planned(images, recipe, models="svm,cnn", features="lbp", searchers="none,optuna", budget=3)
    assert len(arms) == (2 if recipe == "best" else 4)
    assert {arm.stages[0].planned_trials for arm in arms.values()} == {1, 3}


def members(arm):
    return [(stage.spec.model, stage.spec.searcher, stage.spec.features) for stage in arm.stages[:-1]]


def test_best_fine_tunes_only_where_there_is_a_gpu(images, monkeypatch):
    monkeypatch.setattr("pavesearch.recipes.recipe.has_gpu", lambda address: True)
    on_cpu, on_gpu = planned(images, "best", gpus=0)["best"], planned(images, "best")["best, fine-tuned"]
    assert members(on_gpu) == [*members(on_cpu), ("dinov2", "none", "pixels:size=224")]
    assert not any(stage.model.images for stage in on_cpu.stages)
    assert on_cpu.spec.ensemble and on_cpu.spec.threshold


def test_flags_change_the_members_of_an_ensemble(images):
    flags = {"models": "svm:C=3,forest", "features": "patterns", "searchers": "woa", "threshold": "none"}
    (arm,) = planned(images, "best", gpus=0, **flags).values()
    assert members(arm) == [("svm:C=3", "woa", "patterns"), ("forest", "woa", "patterns")]
    assert arm.spec.threshold is None


def test_best_leaves_out_a_model_that_cannot_cope_with_the_rows():
    small, large = (planned(blobs(rows), "best", gpus=0)["best"] for rows in (100, 30_000))
    assert {model for model, _, _ in members(small)} - {model for model, _, _ in members(large)} == {"svm"}


def test_images_get_pretrained_embeddings_by_default(images):
    assert list(planned(images, None)) == [f"dinov2/svm/{name}" for name in ("ssa", "woa", "aheo", "optuna")]
