import type { VNode } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { messageOf } from "../src/base/errors.ts";
import { hashOf } from "./address.ts";
import { daemon, SignedOutError, UnreachableError, useAnswer } from "./api.ts";
import { DiagnosisPage } from "./diagnoses/detail.tsx";
import { DiagnosisList } from "./diagnoses/list.tsx";
import { numeral, sentence } from "./format.ts";
import { GuardPage } from "./guards/detail.tsx";
import { GuardList } from "./guards/list.tsx";
import { Health, stateOf } from "./health/health.tsx";
import { MemoryPage } from "./memories/detail.tsx";
import { MemoryList } from "./memories/list.tsx";
import { Announcements } from "./parts/announcements.tsx";
import { Badge } from "./parts/badge.tsx";
import { Empty, Heading, Notice } from "./parts/frame.tsx";
import { Time } from "./parts/time.tsx";
import { route } from "./route.ts";
import { themeChoice } from "./theme.ts";

const SECTIONS = ["memories", "diagnoses", "guards", "health"];

function View(): VNode {
  const { section, id } = route.value;
  const [error] = useErrorBoundary();
  if (error) {
    return (
      <>
        <Heading title="This view could not be drawn" />
        <Notice tone="bad">{messageOf(error)}. If Vigil has just been upgraded, reload the page.</Notice>
      </>
    );
  }
  if (section === "memories") return id ? <MemoryPage urn={id} /> : <MemoryList />;
  if (section === "diagnoses") return id ? <DiagnosisPage id={id} /> : <DiagnosisList />;
  if (section === "guards") return id ? <GuardPage urn={id} /> : <GuardList />;
  if (section === "health") return <Health />;
  return (
    <>
      <Heading title="Not found" />
      <Empty title="There is nothing at this address">Choose a section above.</Empty>
    </>
  );
}

function Navigation(): VNode {
  const deadLetters = daemon.value?.deadLetters;
  return (
    <nav aria-label="Sections">
      {SECTIONS.map((section) => (
        <a key={section} href={hashOf({ section })} aria-current={route.value.section === section ? "page" : undefined}>
          {sentence(section)}{" "}
          {section === "health" && !!deadLetters && (
            <span class="count bad">
              {numeral(deadLetters)}
              <span class="visually-hidden"> in dead letters</span>
            </span>
          )}
        </a>
      ))}
    </nav>
  );
}

function ThemeSelect(): VNode {
  const choose = (choice: string): void => {
    themeChoice.value = choice;
  };
  return (
    <select aria-label="Theme" value={themeChoice.value} onChange={({ currentTarget }) => choose(currentTarget.value)}>
      <option value="system">System theme</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  );
}

/** The top bar and the banners about the daemon. Only this is drawn again on each poll of the status. */
function Header(): VNode {
  // A failing warehouse is checked from any view, so that its warning goes when it is back.
  const isFailing = !!daemon.peek()?.connections.some(({ problem }) => problem);
  const query = useAnswer("status", { check: isFailing || route.value.section === "health" });
  // The last answer and the last failure outlive a change of question, and a retry that has not ended.
  const last = useRef<Pick<typeof query, "data" | "error" | "dataUpdatedAt">>(query);
  if (query.error) last.current = { ...last.current, error: query.error };
  else if (query.data && !query.isPlaceholderData) last.current = query;
  const { data, error, dataUpdatedAt } = last.current;
  const isSignedOut = error instanceof SignedOutError;
  useLayoutEffect(() => {
    daemon.value = data;
  }, [data]);
  const state = error ? (isSignedOut ? "signed-out" : "offline") : data && stateOf(data, "live");
  const toContent = (): void => document.querySelector("h1")?.focus();
  return (
    <header>
      <div class="bar">
        <button type="button" class="skip" onClick={toContent}>
          Skip to content
        </button>
        <span class="brand">
          <img src="icon.svg" alt="" width="24" height="24" />
          Vigil
        </span>
        <Navigation />
        <span class="bar-status">
          {state && (
            <a href="#/health">
              <Badge of={state} />
            </a>
          )}
          <ThemeSelect />
        </span>
      </div>
      <div class="banners" role="status">
        {error && (
          <Notice tone="bad">
            <strong>{sentence(error.message)}.</strong>{" "}
            {error instanceof UnreachableError && "Check that the daemon is running. This page keeps trying. "}
            {isSignedOut && (
              <>
                Reload this page, then give any user name, and Vigil's token (<code>http.token</code>) as the password.{" "}
              </>
            )}
            {data && (
              <>
                What it shows is from <Time at={dataUpdatedAt} exact />.
              </>
            )}
          </Notice>
        )}
        {!error && data && !data.ready && route.value.section !== "health" && (
          <Notice tone="warn">
            <strong>Vigil is not ready,</strong> so verdicts may be behind. <a href="#/health">See why</a>
          </Notice>
        )}
        {data?.dryRun && (
          <Notice tone="info">
            <strong>Shadow mode.</strong> This is what Vigil would do. It writes nothing to DataHub and notifies nobody.
          </Notice>
        )}
      </div>
    </header>
  );
}

export function Shell(): VNode {
  const { section, id } = route.value;
  const place = hashOf({ section, id });
  const first = useRef(place);
  useLayoutEffect(() => {
    if (first.current === place) return;
    first.current = "";
    document.querySelector("h1")?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);
  return (
    <>
      <Header />
      <main>
        <View key={place} />
        <Announcements />
      </main>
    </>
  );
}
