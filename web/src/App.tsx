import { useEffect, useErrorBoundary, useState } from "preact/hooks";
import { caller, challenge, get, type Caller } from "./api/request";
import { asError, useLoad } from "./api/useLoad";
import { Explore } from "./explore/Explore";
import { Header } from "./Header";
import { usePlace } from "./navigation";
import { SignIn } from "./SignIn";
import { encode, type State } from "./state";
import { AddData } from "./status/AddData";
import { Status } from "./status/Status";
import { useStore } from "./store";
import { Trace } from "./trace/Trace";
import { Failure, Loading } from "./ui/states";
import { ValueMenu } from "./ui/Value";

export function App() {
  const state = usePlace();
  const asked = useStore(challenge);
  useEffect(() => {
    get<Caller>("whoami").then(
      (found) => caller.set(found),
      () => undefined, // the page's own requests say what is wrong
    );
  }, []);
  useEffect(() => {
    const titles = { explore: [state.search, state.table], trace: [`Trace ${state.trace.slice(0, 8)}`], sql: ["SQL"], status: ["Status"], add: ["Add data"] };
    document.title = [...titles[state.page], "Varve"].filter(Boolean).join(" · ");
  }, [state]);
  return (
    <>
      <div class="app" hidden={asked !== null}>
        <Header />
        <Guarded state={state} />
        <ValueMenu />
      </div>
      {asked && <SignIn refusal={asked.refusal} />}
    </>
  );
}

/** A fault in one view leaves the rest of the page working. */
function Guarded({ state }: { state: State }) {
  const place = encode(state);
  const [failedAt, setFailedAt] = useState("");
  const [error, reset] = useErrorBoundary(() => setFailedAt(place)) as [unknown, () => void];
  useEffect(() => {
    if (error && failedAt !== place) reset();
  });
  if (error) return <Failure error={asError(error)} retry={reset} />;
  switch (state.page) {
    case "explore":
      return <Explore />;
    case "trace":
      return <Trace key={state.trace} />;
    case "sql":
      return <LazyEditor />;
    case "status":
      return <Status />;
    case "add":
      return <AddData />;
  }
}

/** The editor is most of the page's code, and the first view does without it. */
function LazyEditor() {
  const { data, error } = useLoad([], () => import("./editor/SqlPage"));
  if (error) return <Failure error={new Error("The editor could not be loaded. The server may have been upgraded.")} retry={() => location.reload()} />;
  return data ? <data.SqlPage /> : <Loading />;
}
