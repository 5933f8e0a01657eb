"""The PyTorch modules, and the importers against cirkit and PyJuice. See scripts/test-torch."""

import contextlib
import importlib.util
import itertools
import os
import pathlib
import pickle
import random
import re
import sys
import unittest
from unittest import mock

import numpy as np
import tractate as tt

if not all(map(importlib.util.find_spec, ("torch", "cirkit", "pyjuice", "transformers"))):
    print("skipped: it needs PyTorch and other libraries, which scripts/test-torch installs")
    sys.exit(77)

os.environ.update(TRITON_INTERPRET="1", TORCHDYNAMO_DISABLE="1")

import cirkit.symbolic.functional as sf
import pyjuice as juice
import torch
import transformers
from cirkit.pipeline import PipelineContext
from cirkit.templates import data_modalities, utils
from tractate._semantic import _compute_mixture_log_prob
from tractate.huggingface import GuideProcessor
from tractate.torch import ConstrainedEntropy, DftLayer, NetworkModule, SemanticLayer, SemanticLoss


@contextlib.contextmanager
def pyjuice_without_a_gpu():
    """Runs PyJuice's sums and products in Triton's interpreter, and replaces its input kernel."""

    def look_up_log_probabilities(layer, data, values, *_, **__):
        first, end = layer._output_ind_range
        values[first:end] = layer.params[layer.s_pids[:, None] + data[layer.vids[:, 0]]].log()

    with (
        mock.patch("torch.cuda.current_device", lambda: 0),
        mock.patch("torch.cuda.device", contextlib.nullcontext),
        mock.patch("torch.Tensor.cuda", lambda tensor, *_: tensor),
        mock.patch("pyjuice.layer.InputLayer.forward", look_up_log_probabilities),
    ):
        yield


def run_manual_example(page):
    """Executes the one Python block of a page of the manual, which has its own assertions."""
    text = (pathlib.Path(__file__).parents[2] / "docs" / page).read_text()
    (example,) = re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    exec(example, {})


class Modules(unittest.TestCase):
    def test_gradients_are_finite_differences(self):
        rng = np.random.default_rng(0)
        rows = np.column_stack([rng.integers(0, 3, (40, 3)), rng.normal(size=40)])
        batch = rows[:6].copy()
        batch[1, 0] = batch[2, 3] = np.nan
        factors = torch.tensor([1.0, -2.0, 0.5, 0.0, 3.0, -1.0])
        for kind in ("monotone", "squared", "complex", "sos", "product"):
            network = tt.fit(rows, kind=kind, units=3, epochs=1).model
            module = NetworkModule(network)
            np.testing.assert_allclose(module(batch).detach(), network.log_prob(batch), atol=1e-4)
            (module(torch.tensor(batch)) @ factors).backward()
            for block in module.blocks:
                direction = torch.tensor(rng.normal(size=block.shape), dtype=torch.float32)
                losses = []
                for step in (1e-3, -2e-3, 1e-3):
                    with torch.no_grad():
                        block.add_(step * direction)
                        losses.append(float(module(batch) @ factors))
                derivative = float((block.grad * direction).sum())
                self.assertAlmostEqual(
                    (losses[0] - losses[1]) / 2e-3,
                    derivative,
                    delta=0.02 * (1 + abs(derivative)),
                    msg=kind,
                )

    def test_an_optimiser_of_torch_trains_a_network(self):
        first = np.random.default_rng(0).random(500) < 0.5
        rows = np.column_stack([first, first])
        module = pickle.loads(pickle.dumps(NetworkModule(tt.fit(rows, units=4, epochs=0).model)))
        optimiser = torch.optim.Adam(module.parameters(), lr=0.2)
        for _ in range(100):
            optimiser.zero_grad()
            (-module(rows).mean()).backward()
            optimiser.step()
        self.assertGreater(module.to_network().prob(x1=1, given={"x0": 1}), 0.99)

    def test_the_dft_layer_learns_only_its_slack(self):
        layer = DftLayer(12, 2, slack=3)
        layer(torch.ones(4, layer.in_features)).square().sum().backward()
        self.assertEqual([tuple(p.grad.shape) for p in layer.parameters()], [(12, 3)])
        self.assertTrue(all(tt.argmax(layer.weight, at_most=2).results))


def compile_cirkit(symbolic, folded=True, semiring="lse-sum"):
    context = PipelineContext(backend="torch", semiring=semiring, fold=folded, optimize=folded)
    return context.compile(symbolic)


def make_cirkit_image_model(shape, region_graph, leaf, layer, unit_count=3, **options):
    return data_modalities.image_data(
        (1, *shape),
        region_graph=region_graph,
        input_layer=leaf,
        num_input_units=unit_count,
        sum_product_layer=layer,
        num_sum_units=unit_count,
        **options,
    )


def import_as_scalar_circuit(importer, model, **options):
    with (
        mock.patch("tractate._importers.build_network", side_effect=tt.Refusal("disabled")),
        mock.patch("tractate._importers.logger"),
    ):
        return importer(model, **options)


def to_event(row):
    return {f"x{v}": value for v, value in enumerate(row.tolist())}


class Importers(unittest.TestCase):
    def assert_layered_and_close(self, circuit, rows, expected_logs):
        self.assertIsInstance(circuit, tt.Network)
        np.testing.assert_allclose(
            circuit.log_prob(rows) + np.log(float(circuit.mass())),
            expected_logs.detach().flatten(),
            rtol=1e-4,
            atol=1e-4,
        )

    def assert_equal_to_scalar_form(self, importer, model, row):
        self.assertEqual(
            importer(model).to_circuit().mass(to_event(row)),
            import_as_scalar_circuit(importer, model).mass(to_event(row)),
        )

    def test_cirkit_region_graphs(self):
        torch.manual_seed(0)
        rows = torch.randint(256, (8, 6))
        graphs = ("quad-tree-2", "quad-tree-4", "quad-graph", "random-binary-tree")
        graphs += ("poon-domingos", "chow-liu-tree", "linear-tree")
        cases = itertools.product(graphs, ("cp", "cp-t", "tucker"), (False, True))
        for graph, layer, folded in cases:
            with self.subTest(graph=graph, layer=layer, folded=folded):
                symbolic = make_cirkit_image_model(
                    (2, 3), graph, "categorical", layer, 2, data=rows, num_bins=4
                )
                reference = compile_cirkit(symbolic, folded)
                self.assert_layered_and_close(tt.from_cirkit(reference), rows, reference(rows))
                self.assert_equal_to_scalar_form(tt.from_cirkit, reference, rows[0])

    def test_cirkit_inputs(self):
        positive = utils.Parameterization(activation="softmax", initialization="normal")
        logits = {"logits": utils.Parameterization(initialization="normal")}
        cases = [("categorical", logits), ("embedding", {"weight": positive}), ("gaussian", None)]
        cases += [("binomial", None), ("binomial", logits)]
        for (leaf, parameters), folded in itertools.product(cases, (False, True)):
            with self.subTest(leaf=leaf, parameters=parameters, folded=folded):
                torch.manual_seed(0)
                symbolic = make_cirkit_image_model(
                    (2, 3), "quad-graph", leaf, "cp", input_params=parameters
                )
                reference = compile_cirkit(symbolic, folded)
                rows = torch.randn(8, 6) if leaf == "gaussian" else torch.randint(120, 136, (8, 6))
                optimiser = torch.optim.Adam(reference.parameters(), lr=0.1)
                (-reference(rows).mean()).backward()
                optimiser.step()
                circuit = tt.from_cirkit(reference, round_weights=leaf == "binomial")
                self.assert_layered_and_close(circuit, rows, reference(rows))
                if leaf in ("categorical", "embedding"):
                    self.assert_equal_to_scalar_form(tt.from_cirkit, reference, rows[0])

    def test_exact_binomials_of_cirkit_are_scalar(self):
        torch.manual_seed(0)
        reference = compile_cirkit(make_cirkit_image_model((2, 2), "quad-tree-2", "binomial", "cp"))
        with self.assertLogs("tractate") as logs:
            circuit = tt.from_cirkit(reference)
        self.assertIn("`round_weights`", logs.output[0])
        rows = torch.randint(120, 136, (8, 4))
        np.testing.assert_allclose(circuit.log_prob(rows), reference(rows).detach().flatten(), 1e-3)

    def test_the_outputs_of_cirkit(self):
        torch.manual_seed(0)
        reference = compile_cirkit(
            make_cirkit_image_model(
                (2, 2), "quad-graph", "categorical", "cp", num_classes=3, use_mixing_weights=False
            )
        )
        rows = torch.randint(256, (8, 4))
        for output in (0, 1, -1):
            circuit = tt.from_cirkit(reference, output)
            self.assert_layered_and_close(circuit, rows, reference(rows)[..., output])
        with self.assertRaisesRegex(tt.InputError, "output_count=3"):
            tt.from_cirkit(reference, 3)

    def test_signed_circuits_of_cirkit_and_their_squares(self):
        rows = torch.tensor([[3, 0, 255, 7]])
        for dtype, layer in itertools.product(("real", "complex"), ("cp", "tucker")):
            with self.subTest(dtype=dtype, layer=layer):
                torch.manual_seed(0)
                weights = utils.Parameterization(dtype=dtype, initialization="normal")
                symbolic = make_cirkit_image_model(
                    *((2, 2), "quad-tree-2", "embedding", layer, 2),
                    input_params={"weight": weights},
                    sum_weight_param=weights,
                )
                context = PipelineContext(
                    backend="torch", semiring="complex-lse-sum", fold=True, optimize=True
                )
                reference = context.compile(symbolic)
                circuit = tt.from_cirkit(reference)
                value = complex(circuit.mass(to_event(rows[0])))
                self.assertAlmostEqual(value / reference(rows).exp().item(), 1, places=4)
                self.assert_equal_to_scalar_form(tt.from_cirkit, reference, rows[0])
                square = circuit * circuit.conj()
                self.assert_layered_and_close(square, rows, 2 * reference(rows).real)
                mass = context.compile(sf.integrate(sf.multiply(symbolic, sf.conjugate(symbolic))))
                self.assertAlmostEqual(float(square.mass()) / mass().exp().item(), 1, places=4)

    def test_a_product_that_cirkit_has_compiled(self):
        torch.manual_seed(0)
        factors = [
            make_cirkit_image_model((2, 2), "quad-tree-2", "categorical", "cp", unit_count)
            for unit_count in (2, 3)
        ]
        reference, rows = compile_cirkit(sf.multiply(*factors)), torch.randint(256, (8, 4))
        self.assertIn("TorchTensorDotLayer", {type(layer).__name__ for layer in reference.layers})
        self.assert_layered_and_close(tt.from_cirkit(reference), rows, reference(rows))
        self.assert_equal_to_scalar_form(tt.from_cirkit, reference, rows[0])

    def test_a_product_of_gaussians_keeps_its_scale(self):
        torch.manual_seed(0)
        factors = [make_cirkit_image_model((2, 2), "quad-tree-2", "gaussian", "cp") for _ in "pq"]
        reference, rows = compile_cirkit(sf.multiply(*factors)), torch.randn(8, 4)
        self.assert_layered_and_close(tt.from_cirkit(reference), rows, reference(rows))

    def test_pyjuice(self):
        torch.manual_seed(0)
        random.seed(0)
        rows = torch.randint(0, 3, (16, 6))
        options = {"num_latents": 4, "block_size": 2, "input_node_params": {"num_cats": 3}}
        structures = juice.structures
        roots = {
            "HMM": structures.HMM(seq_length=6, num_latents=4, num_emits=3),
            "RAT-SPN": structures.RAT_SPN(num_vars=6, depth=2, num_repetitions=2, **options),
            "HCLT": structures.HCLT(rows.float(), **options),
            "PD": structures.PD((2, 3), split_intervals=1, max_prod_block_conns=2, **options),
        }
        for name, root in roots.items():
            with self.subTest(name):
                root.init_parameters(perturbation=3.0)
                with pyjuice_without_a_gpu():
                    reference = juice.compile(root, verbose=False, disable_gpu_compilation=True)
                    reference.params.data[reference.params > 0.3] *= 2  # As training would.
                    expected = reference(rows)
                self.assert_layered_and_close(tt.from_pyjuice(reference), rows, expected)
                self.assert_equal_to_scalar_form(tt.from_pyjuice, reference, rows[0])

    def test_gaussians_of_pyjuice(self):
        torch.manual_seed(0)
        gaussian = juice.distributions.Gaussian(mu=0.0, sigma=1.0)
        leaves = [juice.inputs(v, num_node_blocks=2, block_size=1, dist=gaussian) for v in (0, 1)]
        root = juice.summate(juice.multiply(*leaves), num_node_blocks=1, block_size=1)
        root.init_parameters(perturbation=3.0)
        rows = torch.randn(8, 2)
        means, deviations = torch.stack([n.get_params().view(2, 2) for n in leaves]).unbind(2)
        densities = torch.distributions.Normal(means, deviations).log_prob(rows[..., None]).exp()
        expected = (densities.prod(1) @ root.get_params().flatten()).log()
        self.assert_layered_and_close(tt.from_pyjuice(root), rows, expected)

    def test_duplicate_edges_of_pyjuice_add_up(self):
        torch.manual_seed(0)
        rows = torch.cartesian_prod(torch.arange(3), torch.arange(3))
        for block_size in (1, 2):
            options = {"num_node_blocks": 2, "block_size": block_size}
            categorical = juice.distributions.Categorical(num_cats=3)
            leaves = [juice.inputs(v, dist=categorical, **options) for v in range(2)]
            edges = torch.tensor([[0, 0, 0, 1, 1], [0, 1, 0, 1, 1]])
            mixtures = juice.summate(juice.multiply(*leaves), edge_ids=edges, **options)
            root = juice.summate(juice.multiply(mixtures), num_node_blocks=1, block_size=1)
            root.init_parameters(perturbation=3.0)
            with pyjuice_without_a_gpu():
                compiled = juice.compile(root, verbose=False, disable_gpu_compilation=True)
                expected = compiled(rows).detach().flatten().exp()
            circuit = tt.from_pyjuice(compiled)
            actual = [float(circuit.mass(x0=a, x1=b)) for a, b in rows.tolist()]
            np.testing.assert_allclose(actual, expected, rtol=1e-4)

    def test_unknown_nodes_of_pyjuice_are_named(self):
        categorical = juice.distributions.Categorical(num_cats=3)
        leaves = juice.inputs(0, num_node_blocks=2, block_size=1, dist=categorical)
        root = juice.summate(juice.multiply(leaves), num_node_blocks=2, block_size=1)
        root.init_parameters()
        with self.assertRaisesRegex(tt.InputError, "2 root nodes"):
            tt.from_pyjuice(root)
        self.assertAlmostEqual(float(tt.from_pyjuice(root, output=1).mass()), 1, 5)
        root.__class__ = type("GatedSumNodes", (type(root),), {"__module__": __name__})
        with self.assertRaisesRegex(tt.InputError, "GatedSumNodes"):
            tt.from_pyjuice(root, output=0)


class Constraints(unittest.TestCase):
    def test_the_manual(self):
        run_manual_example("constraints.md")

    def test_gradients(self):
        torch.manual_seed(0)
        logits = torch.randn(2, 3, 9, dtype=torch.double, requires_grad=True)
        for kind in (SemanticLoss, ConstrainedEntropy):
            module = pickle.loads(pickle.dumps(kind("permutation(3)")))
            self.assertTrue(torch.autograd.gradcheck(module, logits))
        uniform = SemanticLoss("permutation(3)")(torch.zeros(9))
        self.assertAlmostEqual(uniform.item(), np.log(512 / 6), 5)

    def test_a_layer_learns_to_sort(self):
        torch.manual_seed(0)
        features = torch.randn(200, 3)
        labels = torch.nn.functional.one_hot(features.argsort().argsort()).flatten(1)
        for options in ({}, {"components": 2, "copies": 2}):
            layer = pickle.loads(pickle.dumps(SemanticLayer(3, "permutation(3)", **options)))
            optimizer = torch.optim.Adam(layer.parameters(), 0.3)
            for _ in range(60):
                optimizer.zero_grad()
                (-layer.log_prob(features, labels).mean()).backward()
                optimizer.step()
            self.assertGreater((layer(features) == labels).all(1).float().mean(), 0.9)
            given = torch.full((200, 9), -1).index_fill(1, torch.tensor(4), 1)
            samples = layer.sample(features, given)
            self.assertTrue(layer.constraint.satisfied(samples).all() and samples[:, 4].all())

    def test_a_gpu_matches_the_cpu(self):
        """Without a GPU, this compares only the device code's formula, evaluated on the CPU."""
        torch.manual_seed(0)
        device = "cuda" if torch.cuda.is_available() else "cpu"
        layer = SemanticLayer(4, "permutation(3)", components=3).double()
        features = torch.randn(60, 4, dtype=torch.double, requires_grad=True)
        labels, given = (torch.randint(-offset, 2, (60, 9)).clamp(min=-1) for offset in (3, 1))
        given[:, 1:] = -1

        def compute_value_and_gradient(values):
            return values.cpu(), torch.autograd.grad(values.sum(), features)[0]

        expected = compute_value_and_gradient(layer.log_prob(features, labels, given))
        self.assertTrue(expected[0].isinf().any() and expected[0].isfinite().any())
        device_inputs = (tensor.to(device) for tensor in (layer.gate(features), labels, given))
        torch.testing.assert_close(
            compute_value_and_gradient(_compute_mixture_log_prob(layer.constraint, *device_inputs)),
            expected,
        )
        for loss in (SemanticLoss("exactly(2, 4)"), ConstrainedEntropy("exactly(2, 4)")):
            torch.testing.assert_close(
                compute_value_and_gradient(loss(features.to(device))),
                compute_value_and_gradient(loss(features)),
            )


class Generation(unittest.TestCase):
    def test_every_decoding_strategy_satisfies_the_constraints(self):
        torch.manual_seed(0)
        tokens = ["<end>", " a", "b", " ab", ".", " c", " d"]
        config = transformers.GPT2Config(
            vocab_size=7, n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0
        )
        model = transformers.GPT2LMHeadModel(config).eval()
        hmm = tt.Hmm.distill(torch.randint(7, (50, 6)), 7, states=4)
        guide = tt.Guide(hmm, tokens, 0, 6, keywords=["d", "abb"], ordered=True, banned=["c"])
        prompts = torch.tensor([[5, 6], [4, 1]])
        for settings in (
            {},
            {"do_sample": True, "top_k": 2, "num_return_sequences": 30},
            {"do_sample": True, "num_return_sequences": 30, "bad_words_ids": [[0, 0]]},
            {"num_beams": 5, "num_return_sequences": 5},
        ):
            sequences = model.generate(
                prompts,
                attention_mask=torch.ones_like(prompts),
                max_new_tokens=6,
                pad_token_id=0,
                logits_processor=[GuideProcessor(guide, 2)],
                **settings,
            )
            for row in sequences[:, 2:].tolist():
                text = "".join(tokens[token] for token in row if token)
                self.assertRegex(text, r"\bd\b.*\babb\b")
                self.assertNotRegex(text, r"\bc\b")

    @unittest.skipIf(os.environ.get("HF_HUB_OFFLINE") == "1", "HF_HUB_OFFLINE=1 forbids downloads")
    def test_the_manual(self):
        run_manual_example("generation.md")


if __name__ == "__main__":
    unittest.main()
