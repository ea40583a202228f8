# APIs.guru's description of Meilisearch was made from example requests: every path names the index `books`, and a
# document can only be a book. This overlay makes the main operations work on any index.
overlay: 1.1.0
info: {title: Any index, version: "1"}
actions:
  - description: Add the general paths.
    target: $.paths
    update:
      /indexes/{uid}/documents:
        parameters: &index
          - {name: uid, in: path, required: true, description: The name of the index., schema: {type: string}}
      /indexes/{uid}/search:
        parameters: *index
      /tasks/{task}:
        parameters:
          - {name: task, in: path, required: true, description: A `taskUid`., schema: {type: integer}}

  - target: $.paths['/indexes/{uid}/documents']
    copy: $.paths['/indexes/books/documents']
  - target: $.paths['/indexes/{uid}/search']
    copy: $.paths['/indexes/books/search']
  - target: $.paths['/tasks/{task}']
    copy: $.paths['/tasks/0']
  - target: $.paths['/indexes/books/documents', '/indexes/books/search', '/tasks/0']
    remove: true

  - description: A document is any object.
    target: $.paths['/indexes/{uid}/documents']['post', 'put'].requestBody.content.*
    remove: true
  - target: $.paths['/indexes/{uid}/documents']['post', 'put'].requestBody.content
    update:
      application/json:
        schema: {type: array, items: {type: object}}
