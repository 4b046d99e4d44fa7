// What the reader has chosen to look at. It is kept apart from the status, so a refresh changes none of it.

export const view = {
  filter: "",
  /** The connection whose details are open. */
  opened: /** @type {string | null} */ (null),
  /** The lists that are shown at length. */
  unfolded: /** @type {Record<string, boolean>} */ ({}),
  /** The step that is pointed at in a pair of charts. */
  pointed: /** @type {{charts: string, index: number} | null} */ (null),
  /** The command that was copied a moment ago. */
  copied: /** @type {string | null} */ (null),
};

export const viewChanges = new EventTarget();

/** The page has been drawn again by the time that this returns. @param {Partial<typeof view>} changes */
export function changeView(changes) {
  Object.assign(view, changes);
  viewChanges.dispatchEvent(new Event("change"));
}
