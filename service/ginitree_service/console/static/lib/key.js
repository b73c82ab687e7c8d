// The API key, which is kept only until the tab closes.

let prompt;
let answer;

export const storedKey = () => sessionStorage.getItem("key");

export function forgetKey() {
  sessionStorage.removeItem("key");
  location.reload();
}

/** Registers the function that asks the user. It gets the reason, and resolves to a key. */
export function onKeyNeeded(ask) {
  prompt = ask;
}

/** Resolves once there is a new key. Requests that are refused together share one prompt. */
export function renewKey(reason) {
  answer ??= prompt(reason).then((key) => {
    sessionStorage.setItem("key", key);
    answer = undefined;
  });
  return answer;
}
