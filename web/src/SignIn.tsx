import { useEffect, useRef, useState } from "preact/hooks";
import { signIn } from "./api/request";
import logo from "./icon.svg";

export function SignIn({ refusal }: { refusal: string }) {
  const [secret, setSecret] = useState("");
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => input.current?.focus(), []);
  return (
    <main class="sign-in">
      <form
        class="card"
        onSubmit={(event) => {
          event.preventDefault();
          signIn(secret.trim());
        }}
      >
        <img src={logo} alt="" width="40" height="40" />
        <h1>Sign in to Varve</h1>
        <p>This server needs a token. It is kept in this tab, until the tab is closed.</p>
        <input
          ref={input}
          type="password"
          aria-label="Token"
          placeholder="Token"
          autocomplete="off"
          required
          pattern="\s*[!-~]+\s*"
          title="A token has only ASCII letters, digits and punctuation"
          value={secret}
          onInput={(event) => setSecret(event.currentTarget.value)}
        />
        {refusal && (
          <p class="problem" role="alert">
            {refusal}
          </p>
        )}
        <button class="primary">Sign in</button>
        <p class="muted">
          An administrator makes one with <code>varve token create</code>.
        </p>
      </form>
    </main>
  );
}
