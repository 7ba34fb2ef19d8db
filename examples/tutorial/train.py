"""Trains a model of a trip's duration, and registers it with MLflow as the next version of trip_duration."""

import mlflow
import pandas as pd
from sklearn.linear_model import LinearRegression
from sqlalchemy import create_engine

# The driver reads the host, port, user and password from the PG* variables.
warehouse = create_engine("postgresql+psycopg2:///bikes")
trips = pd.read_sql("select distance, is_electric, minutes from analytics.trip_features", warehouse).astype(float)
features = trips.drop(columns="minutes")
model = LinearRegression().fit(features, trips.minutes)

with mlflow.start_run():
    # This is optional. It tells Vigil which columns the model uses, so that a fault in another is not blamed.
    mlflow.log_input(mlflow.data.from_pandas(trips, name="trips"), context="training")
    mlflow.log_metric("r2", model.score(features, trips.minutes))
    mlflow.sklearn.log_model(
        model, name="model", registered_model_name="trip_duration", pip_requirements=["scikit-learn"]
    )
