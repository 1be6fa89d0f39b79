/* exported repair */

/** The text as valid JSON, or empty if it is past repair. */
function repair(text) {
  const { jsonrepair, JSONRepairError } = require("jsonrepair");
  try {
    return jsonrepair(text);
  } catch (error) {
    if (error instanceof JSONRepairError) return "";
    throw error;
  }
}
