"""Writes a table, its lineage and a patch to the GMS at argv[1] with DataHub's own REST emitter, and prints what its client reads back."""

import json
import sys

import datahub.metadata.schema_classes as model
from datahub.emitter.mcp import MetadataChangeProposalWrapper as Proposal
from datahub.emitter.rest_emitter import DatahubRestEmitter
from datahub.ingestion.graph.client import DatahubClientConfig, DataHubGraph
from datahub.specific.dataset import DatasetPatchBuilder

server, table, source = sys.argv[1:]
field = model.SchemaFieldClass("größe", model.SchemaFieldDataTypeClass(model.NumberTypeClass()), "INT")
schema = model.SchemaMetadataClass("t", "urn:li:dataPlatform:postgres", 0, "", model.OtherSchemaClass(""), [field])
lineage = model.UpstreamLineageClass([model.UpstreamClass(source, "TRANSFORMED")])
snapshot = model.DatasetSnapshotClass(source, [model.StatusClass(removed=False)])

emitter = DatahubRestEmitter(server)
emitter.test_connection()
emitter.emit(Proposal(entityUrn=table, aspect=schema))
emitter.emit_mcps([Proposal(entityUrn=table, aspect=lineage)])
emitter.emit(model.MetadataChangeEventClass(snapshot))
for patch in DatasetPatchBuilder(table).add_tag(model.TagAssociationClass("urn:li:tag:pii")).build():
    emitter.emit(patch)

stored = DataHubGraph(DatahubClientConfig(server=server)).get_aspect(table, model.SchemaMetadataClass)
print(json.dumps([each.fieldPath for each in stored.fields]))
