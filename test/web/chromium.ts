import { chromium } from "playwright-core";
import { findProgram } from "../support/services/prerequisites.ts";

// It does not need vitest, so that bench/ can use it too.

export const CHROMIUM = findProgram("chromium") ?? findProgram("chromium-browser");

const OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];

export const launch = () =>
  chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu", "--no-first-run", ...OFFLINE] });
