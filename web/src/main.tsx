import { render } from "preact";
import "uplot/dist/uPlot.min.css";
import { App } from "./App";
import { prepare } from "./explore/prepare";
import "./styles/theme.css";
import "./styles/controls.css";
import "./styles/layout.css";
import "./styles/results.css";
import "./styles/chart.css";
import "./styles/explore.css";
import "./styles/pages.css";

void prepare().then(() => render(<App />, document.getElementById("app") ?? document.body));
