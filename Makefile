PYTHON ?= python3
BIN := .venv/bin

.PHONY: help docs demo test test-slow quick-java lint lab charts demos notebooks screenshots bench conformance accuracy synthetic-accuracy tuning shared-queue memory-accuracy provoked rewrites sources false-alarms compat engines spark-keys

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-19s %s\n", $$1, $$2}' Makefile

demo: .venv/notebook.installed  ## JupyterLab on the quick start; needs no Java or Spark
	$(BIN)/jupyter lab --ip=127.0.0.1 --allow-root notebooks/quick-start.ipynb

test: .venv/dev.installed  ## tests that need Java, Maven or Chromium skip without them
	$(BIN)/pytest --numprocesses=2 --dist=loadfile $(ARGS)

test-slow: .venv/dev.installed .venv/queries.installed  ## the long tests that `make test` leaves out
	$(BIN)/pytest -m slow $(ARGS)

quick-java: .venv/dev.installed  ## archive Spark's and Hadoop's classes, so that the tests' JVMs start sooner
	$(BIN)/python -m tools.quick_java

lint: .venv/dev.installed  ## ruff, mypy and the order of the layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

lab: .venv/dev.installed  ## JupyterLab on a real YARN; ARGS=--help lists its options
	$(BIN)/python -m tools.lab $(ARGS)

docs: .venv/dev.installed  ## write the tables of docs/findings.md from the rules
	$(BIN)/python -m tools.rule_tables

charts: .venv/dev.installed  ## rebuild the Vega-Lite specs from the Altair charts
	$(BIN)/python -m tuning_assistant.render.charts

demos: .venv/dev.installed  ## record the demos again
	$(BIN)/python -m tools.lab.record_demos $(ARGS)

notebooks: .venv/dev.installed .venv/queries.installed  ## run the walkthroughs, and save their outputs
	$(BIN)/python -m tools.walkthroughs $(ARGS)

screenshots: .venv/dev.installed  ## every tab, light and dark, into build/screenshots
	$(BIN)/python -m tools.browser.screenshots

bench: .venv/dev.installed .venv/queries.installed  ## the benchmarks; ARGS names some of them
	for name in $(or $(ARGS),dashboard large_workload idle_queue what_if crowded faults workload plans pasted watching survey); do $(BIN)/python -m tools.bench.$$name || exit; done

conformance: .venv/dev.installed  ## random scenarios against the real schedulers
	$(BIN)/python -m tools.conformance $(ARGS)

accuracy: .venv/dev.installed  ## predicted run times against recorded runs of TPC-H and TPC-DS
	$(BIN)/python -m tools.accuracy.real $(ARGS)
	$(BIN)/python -m tools.accuracy.samples
	$(BIN)/python -m tools.accuracy.first_runs

tuning: .venv/dev.installed .venv/queries.installed  ## ta.trial and recommend against a grid and random tries, really run
	$(BIN)/python -m tools.accuracy.real.tuning $(ARGS)

shared-queue: .venv/dev.installed  ## a survey's replay against the recorded second runs of its queue
	$(BIN)/python -m tools.shared_queue

synthetic-accuracy: .venv/dev.installed  ## the replay's scheduling, on recorded tasks that sleep or hash
	$(BIN)/python -m tools.accuracy $(ARGS)

memory-accuracy: .venv/dev.installed  ## the spill and kill warnings against real runs
	$(BIN)/python -m tools.accuracy.spills
	$(BIN)/python -m tools.accuracy.memory $(ARGS)

provoked: .venv/dev.installed  ## provoke each fault on the lab, apply its fix, and record both runs
	$(BIN)/python -m tools.provoked $(ARGS)

rewrites: .venv/dev.installed .venv/queries.installed  ## run each query mistake and its rewrite on TPC-H, and record both
	$(BIN)/python -m tools.queries.rewrites $(ARGS)

sources: .venv/dev.installed .venv/queries.installed  ## record reads and writes of Iceberg, Delta, Hive and buckets
	$(BIN)/python -m tools.queries.sources $(ARGS)

false-alarms: .venv/dev.installed .venv/queries.installed  ## the warnings on TPC-H and TPC-DS, and whether their fixes help
	for suite in $(or $(ARGS),tpch tpcds); do $(BIN)/python -m tools.queries.benchmarks $$suite || exit; done

compat: .venv/dev.installed  ## the oldest and newest stacks, hosted Jupyter, and each way to install
	$(BIN)/python -m tools.compat $(ARGS)

engines: .venv/dev.installed  ## several Kyuubi-like engines against the real scheduler
	for name in engines engines.scheduling conformance.equal_applications; do $(BIN)/python -m tools.$$name || exit; done

spark-keys: .venv/dev.installed  ## rebuild the table of Spark's keys from its releases
	$(BIN)/python -m tools.spark_keys $(ARGS)

.venv/%.installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
