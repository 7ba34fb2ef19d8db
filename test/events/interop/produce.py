"""Writes change-log records with DataHub's own schema and confluent-kafka: BROKER REGISTRY TOPIC CODEC COUNT."""

import json
import sys
from importlib.resources import files

import datahub.metadata.schema_classes as model
from confluent_kafka import SerializingProducer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer

broker, registry, topic, codec, count = sys.argv[1:]
schema = (files("datahub.metadata.schemas") / "MetadataChangeLog.avsc").read_text()
client = SchemaRegistryClient({"url": registry})
serializer = AvroSerializer(client, schema, lambda record, _: record.to_obj(tuples=True))
producer = SerializingProducer(
    {"bootstrap.servers": broker, "compression.type": codec, "linger.ms": 500, "value.serializer": serializer}
)

for index in range(int(count)):
    urn = f"urn:li:dataset:(urn:li:dataPlatform:postgres,{index},PROD)"
    aspect = json.dumps({"description": "Zürich 東京 " * 50, "index": index}, ensure_ascii=False).encode()
    stamp = model.AuditStampClass(time=1, actor="urn:li:corpuser:ingestion")
    record = model.MetadataChangeLogClass(
        entityType="dataset",
        entityUrn=urn,
        changeType="UPSERT",
        aspectName="datasetProperties",
        aspect=model.GenericAspectClass(value=aspect, contentType="application/json"),
        systemMetadata=model.SystemMetadataClass(lastObserved=1, aspectModified=stamp),
        created=stamp,
    )
    producer.produce(topic, key=urn, value=record)
sys.exit(producer.flush(30))
