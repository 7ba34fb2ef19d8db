import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/parts.css";
import "./styles/views.css";
import "./styles/evidence.css";
import "./styles/lists.css";
import { QueryClientProvider } from "@tanstack/preact-query";
import { render } from "preact";
import { queries } from "./api.ts";
import { keepFocus } from "./focus.ts";
import { Shell } from "./shell.tsx";

const root = document.getElementById("page") as HTMLElement;
keepFocus(root);
render(
  <QueryClientProvider client={queries}>
    <Shell />
  </QueryClientProvider>,
  root,
);
