"""Cells like those of a data pipeline, on TPC-H at scale 2: writes, caches, windows, text files and Python."""

import tempfile
from functools import cache

import pandas as pd
from pyspark.sql import Window
from pyspark.sql import functions as F

from tools.accuracy.real.analyses import ANALYSES
from tools.lab.jars import CACHE, keep
from tools.queries.session import TABLES, tpch

_NOOP, _PARQUET = '.write.format("noop").mode("overwrite").save()', '.write.mode("overwrite").parquet(out)'
_BY_CUSTOMER = 'w = Window.partitionBy("o_custkey").orderBy("o_orderdate")\n'
_TOTALS = 'orders.groupBy("o_custkey").agg(F.sum("o_totalprice").alias("t"))'
DEVELOPMENT = {
    "csvwrite": f'orders_csv.where("o_totalprice > 250000"){_PARQUET}',
    "jsonagg": 'orders_json.groupBy("o_custkey").agg(F.sum("o_totalprice").alias("t")).agg(F.max("t")).collect()',
    "joinwrite": 'orders.join(customer, F.col("o_custkey") == F.col("c_custkey"))'
    f'.select("o_orderkey", "o_totalprice", "c_name", "c_acctbal"){_PARQUET}',
    "aggpart": 'orders.groupBy("o_custkey", F.year("o_orderdate").alias("y")).agg(F.sum("o_totalprice").alias("t"))'
    '.write.mode("overwrite").partitionBy("y").parquet(out)',
    "window": f'{_BY_CUSTOMER}orders.select("o_custkey", F.row_number().over(w), F.sum("o_totalprice").over(w)){_NOOP}',
    "dedup": f'lineitem.select("l_partkey", "l_suppkey", "l_linenumber").distinct(){_NOOP}',
    "explode": 'orders.select(F.explode(F.split("o_comment", " ")).alias("w")).groupBy("w").count()'
    '.orderBy(F.desc("count")).limit(10).collect()',
    "sortwrite": f'orders.select("o_orderkey", "o_totalprice", "o_clerk").orderBy("o_totalprice"){_PARQUET}',
    "cached": """
sales = lineitem.join(orders, F.col("l_orderkey") == F.col("o_orderkey")).where("l_quantity < 8")
sales = sales.select("o_custkey", "l_tax", "o_orderpriority").cache()
sales.count()
sales.groupBy("o_custkey").agg(F.sum("l_tax").alias("t")).agg(F.max("t")).collect()
sales.groupBy("o_orderpriority").count().collect()
sales.unpersist(True)
""",
    "collectlist": 'orders.groupBy("o_custkey")'
    f'.agg(F.collect_list("o_orderkey"), F.expr("percentile_approx(o_shippriority, 0.5, 100)")){_NOOP}',
    "pandas": 'orders.select("o_clerk", "o_custkey").groupBy("o_clerk")'
    f'.applyInPandas(lambda rows: rows.nlargest(3, "o_custkey"), "o_clerk string, o_custkey long"){_NOOP}',
    "udf": """
words = customer.select("c_nationkey", F.udf(lambda text: len(text.split()), "int")("c_comment").alias("n"))
few = orders.select(F.col("o_custkey").alias("c_nationkey")).where("c_nationkey < 25")
words.join(few, "c_nationkey").groupBy("n").count().collect()
""",
    "pivot": f'orders.groupBy("o_custkey").pivot("o_orderstatus", ["F", "O", "P"]).agg(F.sum("o_totalprice")){_NOOP}',
    "union": 'orders.select("o_custkey").union(customer.select("c_custkey")).union(lineitem.select("l_partkey"))'
    f'.groupBy("o_custkey").count(){_NOOP}',
    "show": f'{_BY_CUSTOMER}orders.withColumn("n", F.row_number().over(w)).show(1)',
    "coalesce": f"{_TOTALS}.coalesce(8){_PARQUET}",
    "unions": """
a, b, c = (orders.groupBy(F.col(k).cast("string").alias("k")).count() for k in ("o_custkey", "o_orderdate", "o_clerk"))
a.union(b).union(c).write.mode("overwrite").parquet(out)
""",
    "joinwindow": 'partsupp.join(part, F.col("ps_partkey") == F.col("p_partkey"))'
    f'.select("p_name", F.sum("ps_supplycost").over(Window.partitionBy("ps_partkey"))){_NOOP}',
    "foreach": f"{_TOTALS}.foreachPartition(lambda rows: sum(1 for _ in rows))",
}
# These were written without sight of the model.
HELD_OUT = {
    "clean-and-dedupe-feed": """
landed = orders_json.where(F.col("o_orderdate") >= "1997-01-01").withColumn("batch", F.lit(1))
resent = (
    orders.where(F.col("o_orderdate") >= "1998-01-01")
    .withColumn("o_clerk", F.concat(F.lower("o_clerk"), F.lit("  ")))
    .withColumn("batch", F.lit(2))
)
newest_first = Window.partitionBy("o_orderkey").orderBy(F.desc("batch"))
clean = (
    landed.unionByName(resent)
    .dropna(subset=["o_orderkey", "o_custkey"])
    .withColumn("o_clerk", F.upper(F.trim("o_clerk")))
    .withColumn("o_comment", F.trim(F.regexp_replace("o_comment", "[^A-Za-z0-9]+", " ")))
    .withColumn("rn", F.row_number().over(newest_first))
    .where("rn = 1")
    .drop("rn", "batch")
)
clean.write.mode("overwrite").parquet(f"{out}/orders_clean")
""",
    "customer-scd2": """
tracked = ["c_address", "c_phone", "c_mktsegment"]
load_date = F.to_date(F.lit("1998-08-01"))
dim = customer.where("c_custkey % 50 != 0").select(
    "c_custkey", "c_name", *tracked, F.to_date(F.lit("1992-01-01")).alias("valid_from")
)
snapshot = customer.select("c_custkey", "c_name", *tracked).withColumn(
    "c_mktsegment", F.when(F.col("c_custkey") % 13 == 0, "ONLINE").otherwise(F.col("c_mktsegment"))
)
row_hash = F.sha2(F.concat_ws("|", *tracked), 256)
dim = dim.withColumn("row_hash", row_hash)
changes = (
    snapshot.withColumn("row_hash", row_hash)
    .join(dim, ["c_custkey", "row_hash"], "left_anti")
    .withColumn("valid_from", load_date)
)
versions = Window.partitionBy("c_custkey").orderBy("valid_from")
history = (
    dim.unionByName(changes)
    .withColumn("valid_to", F.date_sub(F.lead("valid_from").over(versions), 1))
    .withColumn("is_current", F.col("valid_to").isNull())
)
history.write.mode("overwrite").parquet(f"{out}/dim_customer")
version_counts = spark.read.parquet(f"{out}/dim_customer").groupBy("is_current").count().collect()
""",
    "purchase-sessions": """
timeline = Window.partitionBy("o_custkey").orderBy("o_orderdate", "o_orderkey")
so_far = timeline.rowsBetween(Window.unboundedPreceding, Window.currentRow)
sessions = (
    orders.where(F.col("o_orderdate") >= "1995-01-01")
    .withColumn("gap", F.datediff("o_orderdate", F.lag("o_orderdate").over(timeline)))
    .withColumn("is_start", (F.col("gap").isNull() | (F.col("gap") > 45)).cast("int"))
    .withColumn("session_no", F.sum("is_start").over(so_far))
    .groupBy("o_custkey", "session_no")
    .agg(
        F.min("o_orderdate").alias("started"),
        F.count("*").alias("n_orders"),
        F.sum("o_totalprice").alias("spend"),
    )
)
monthly_sessions = (
    sessions.groupBy(F.date_format("started", "yyyy-MM").alias("month"))
    .agg(
        F.count("*").alias("sessions"),
        F.avg("n_orders").alias("avg_orders"),
        F.avg("spend").cast("double").alias("avg_spend"),
    )
    .orderBy("month")
    .toPandas()
)
""",
    "enrich-monthly-shipments": """
geography = nation.join(region, F.col("n_regionkey") == F.col("r_regionkey")).select(
    "n_nationkey", F.col("n_name").alias("supplier_nation"), F.col("r_name").alias("supplier_region")
)
shipments = (
    lineitem.where(F.col("l_shipdate").between("1997-03-01", "1997-03-31"))
    .join(part, F.col("l_partkey") == F.col("p_partkey"), "left")
    .join(supplier, F.col("l_suppkey") == F.col("s_suppkey"))
    .join(F.broadcast(geography), F.col("s_nationkey") == F.col("n_nationkey"))
    .withColumn("net_amount", F.round(F.col("l_extendedprice") * (1 - F.col("l_discount")), 2))
    .select(
        "l_orderkey", "l_linenumber", "l_shipdate", "l_quantity", "net_amount",
        "p_brand", "p_type", "s_name", "supplier_nation", "supplier_region",
    )
)
shipments.write.mode("overwrite").partitionBy("supplier_region").parquet(f"{out}/shipments")
""",
    "data-quality-checks": """
required = ["o_orderkey", "o_custkey", "o_orderdate", "o_totalprice"]
report = orders.agg(
    F.count("*").alias("rows"),
    *[F.sum(F.col(c).isNull().cast("int")).alias(f"null_{c}") for c in required],
).first().asDict()
report["duplicate_keys"] = orders.groupBy("o_orderkey").count().where(F.col("count") > 1).count()
report["unknown_customers"] = orders.join(
    customer, F.col("o_custkey") == F.col("c_custkey"), "left_anti"
).count()
report["bad_status"] = orders.where(~F.col("o_orderstatus").isin("F", "O", "P")).count()
report["bad_phones"] = customer.where(~F.col("c_phone").rlike("^[0-9]{2}(-[0-9]{3,4}){3}$")).count()
bad_date_examples = (
    lineitem.where(F.col("l_receiptdate") < F.col("l_shipdate"))
    .select("l_orderkey", "l_linenumber", "l_shipdate", "l_receiptdate")
    .take(5)
)
failed_checks = {name: n for name, n in report.items() if name != "rows" and n}
""",
    "cached-customer-metrics": """
metrics = (
    orders.where(F.col("o_orderdate") >= "1997-01-01")
    .groupBy(F.col("o_custkey").alias("c_custkey"))
    .agg(
        F.datediff(F.to_date(F.lit("1998-08-03")), F.max("o_orderdate")).alias("recency"),
        F.count("*").alias("frequency"),
        F.sum("o_totalprice").cast("double").alias("spend"),
    )
    .join(customer.select("c_custkey", "c_name", "c_mktsegment"), "c_custkey")
    .cache()
)
try:
    active_customers = metrics.count()
    vip_cutoff = metrics.approxQuantile("spend", [0.9], 0.01)[0]
    by_segment = metrics.groupBy("c_mktsegment").agg(F.avg("frequency"), F.sum("spend")).collect()
    lapsed_vips = (
        metrics.where((F.col("spend") >= vip_cutoff) & (F.col("recency") > 120))
        .orderBy(F.desc("spend"))
        .limit(50)
        .collect()
    )
finally:
    metrics.unpersist(blocking=True)
""",
    "pandas-udf-ticket-scoring": """
@F.pandas_udf("double")
def attention_score(comment: pd.Series, price: pd.Series) -> pd.Series:
    hits = comment.fillna("").str.lower().str.count("special|pending|express|unusual")
    return (0.25 * hits + (price / 500000.0).clip(upper=1.0)).astype("float64")

scored = orders.where(F.col("o_orderstatus") == "O").withColumn(
    "score", attention_score("o_comment", F.col("o_totalprice").cast("double"))
)
score_summary = (
    scored.groupBy("o_orderpriority")
    .agg(
        F.avg("score").alias("avg_score"),
        F.sum((F.col("score") > 1.0).cast("int")).alias("needs_review"),
    )
    .orderBy("o_orderpriority")
    .collect()
)
""",
    "revenue-rollup-sql": """
lineitem.createOrReplaceTempView("shipment_lines")
revenue_report = spark.sql('''
    WITH lines AS (
        SELECT year(l_shipdate) AS ship_year, quarter(l_shipdate) AS ship_quarter, l_shipmode,
               l_extendedprice * (1 - l_discount) AS net,
               CASE WHEN l_receiptdate > l_commitdate THEN 1 ELSE 0 END AS late
        FROM shipment_lines
        WHERE l_shipdate >= DATE '1997-01-01'
    )
    SELECT ship_year, ship_quarter, l_shipmode,
           sum(net) AS revenue, count(*) AS n_lines, round(avg(late), 4) AS late_rate
    FROM lines
    GROUP BY ROLLUP (ship_year, ship_quarter, l_shipmode)
    ORDER BY ship_year, ship_quarter, l_shipmode
''').collect()
spark.catalog.dropTempView("shipment_lines")
""",
    "nested-customer-documents": """
order_struct = F.struct(
    F.col("o_orderdate").alias("date"),
    F.col("o_orderkey").alias("id"),
    F.col("o_totalprice").alias("total"),
    F.col("o_orderpriority").alias("priority"),
)
order_lists = (
    orders.where(F.col("o_orderdate") >= "1998-01-01")
    .groupBy("o_custkey")
    .agg(F.sort_array(F.collect_list(order_struct), asc=False).alias("recent_orders"))
)
documents = customer.join(order_lists, F.col("c_custkey") == F.col("o_custkey")).select(
    F.col("c_custkey").alias("id"),
    F.struct(F.col("c_name").alias("name"), F.col("c_phone").alias("phone")).alias("contact"),
    F.size(F.filter("recent_orders", lambda o: o["priority"] == "1-URGENT")).alias("urgent_orders"),
    "recent_orders",
)
documents.write.mode("overwrite").json(f"{out}/customer_documents")
exported_by_priority = (
    spark.read.schema(documents.schema)
    .json(f"{out}/customer_documents")
    .select(F.explode("recent_orders").alias("o"))
    .groupBy("o.priority")
    .count()
    .collect()
)
""",
    "csv-landing-to-orc": """
staged = (
    orders_csv.where(F.col("o_orderdate") >= "1997-07-01")
    .withColumn("order_quarter", F.expr("concat(year(o_orderdate), 'Q', quarter(o_orderdate))"))
    .withColumn("clerk_id", F.regexp_extract("o_clerk", "([0-9]+)", 1).cast("int"))
    .withColumn("priority", F.split("o_orderpriority", "-").getItem(0).cast("int"))
    .withColumn("loaded_at", F.current_timestamp())
    .drop("o_clerk", "o_orderpriority")
)
(
    staged.repartition("order_quarter")
    .write.mode("overwrite")
    .partitionBy("order_quarter")
    .orc(f"{out}/orders_staged")
)
""",
    "inventory-pivot-export": """
stock = (
    partsupp.join(part, F.col("ps_partkey") == F.col("p_partkey"))
    .join(supplier, F.col("ps_suppkey") == F.col("s_suppkey"))
    .join(nation, F.col("s_nationkey") == F.col("n_nationkey"))
    .join(region, F.col("n_regionkey") == F.col("r_regionkey"))
    .withColumn("stock_value", F.col("ps_supplycost") * F.col("ps_availqty"))
)
sheet = stock.groupBy("p_brand", "p_container").pivot("r_name").sum("stock_value").fillna(0)
(
    sheet.coalesce(1)
    .sortWithinPartitions("p_brand", "p_container")
    .write.mode("overwrite")
    .option("header", True)
    .csv(f"{out}/stock_by_region")
)
""",
    "reconcile-source-and-warehouse": """
in_period = F.col("o_orderdate").between("1997-01-01", "1997-12-31")
billed = (
    lineitem.where(F.col("l_shipdate").between("1997-01-01", "1998-05-01"))
    .groupBy(F.col("l_orderkey").alias("o_orderkey"))
    .agg(F.sum(F.expr("l_extendedprice * (1 - l_discount) * (1 + l_tax)")).alias("billed"))
)
reconciled = (
    orders.where(in_period)
    .join(billed, "o_orderkey", "left")
    .withColumn("difference", F.abs(F.col("o_totalprice") - F.col("billed")))
    .withColumn(
        "outcome",
        F.when(F.col("billed").isNull(), "no_lines")
        .when(F.col("difference") > 0.10, "mismatch")
        .otherwise("ok"),
    )
)
reconciliation = (
    reconciled.groupBy(F.month("o_orderdate").alias("month"), "outcome")
    .agg(F.count("*").alias("n_orders"), F.sum("difference").alias("total_difference"))
    .orderBy("month", "outcome")
    .collect()
)
""",
}
CELLS = DEVELOPMENT | HELD_OUT | ANALYSES


@cache
def _scratch():
    return tempfile.TemporaryDirectory()


def names_for(spark, scale):
    """Return what a cell may use."""
    tables = {name: spark.read.parquet(str(tpch(scale) / name)) for name in TABLES}
    orders, texts = tables["orders"], CACHE / f"tpch-{scale:g}-text"
    if not texts.exists():
        partial = tempfile.mkdtemp(dir=CACHE)
        orders.repartition(3).write.csv(f"{partial}/csv")
        orders.limit(round(750_000 * scale)).repartition(40).write.json(f"{partial}/json")
        keep(partial, texts)
    return tables | {
        "orders_csv": spark.read.csv(f"{texts}/csv", orders.schema),
        "orders_json": spark.read.json(f"{texts}/json", orders.schema),
        "out": f"{_scratch().name}/out",
        "spark": spark,
        "F": F,
        "Window": Window,
        "pd": pd,
    }
