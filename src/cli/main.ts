#!/usr/bin/env node

// Starts one of the bundles that scripts/bundle-cli.mjs makes, from the files of the same names in this folder.

/** Scripts run these often, so they have a small bundle of their own, which loads more quickly. */
const CLIENT_COMMANDS = ["status", "memory", "guard", "dead-letters"];

await import(`../../cli/${CLIENT_COMMANDS.includes(process.argv[2] ?? "") ? "client" : "all"}-commands.js`);
