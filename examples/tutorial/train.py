"""Trains a model of a trip's duration, and tells MLflow which table it was trained on."""

import mlflow
import pandas as pd
from mlflow.data.dataset_source import DatasetSource
from sklearn.linear_model import LinearRegression
from sqlalchemy import create_engine

# This must be the table's full name in DataHub: database.schema.table.
TABLE = "bikes.analytics.trip_features"


class PostgresTable(DatasetSource):
    """MLflow has no source for a SQL table. DataHub's connector takes the source's type as the table's platform."""

    def __init__(self, table):
        self.table = table

    @staticmethod
    def _get_source_type():
        return "postgres"

    def to_dict(self):
        return {"table": self.table}


# The driver reads the host, port, user and password from the PG* variables.
warehouse = create_engine("postgresql+psycopg2:///bikes")
trips = pd.read_sql(f"select distance, is_electric, minutes from {TABLE}", warehouse).astype(float)
features = trips.drop(columns="minutes")
model = LinearRegression().fit(features, trips.minutes)

with mlflow.start_run():
    mlflow.log_input(mlflow.data.from_pandas(trips, source=PostgresTable(TABLE), name=TABLE), context="training")
    mlflow.log_metric("r2", model.score(features, trips.minutes))
    mlflow.sklearn.log_model(
        model, name="model", registered_model_name="trip_duration", pip_requirements=["scikit-learn"]
    )
