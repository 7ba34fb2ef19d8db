#!/usr/bin/env node

// Scripts run these often, so they have a small bundle of their own, which loads more quickly.
const CLIENT_COMMANDS = ["status", "memory", "guard", "dead-letters"];

await (CLIENT_COMMANDS.includes(process.argv[2] ?? "") ? import("./client-commands.ts") : import("./all-commands.ts"));
